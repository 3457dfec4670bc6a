//! `/metrics`. The manual's reference is made from each metric's text.

mod exposition;
mod topics;

use axum::http::header;
use axum::response::IntoResponse;
use exposition::{Exposition, Label};
use lakebed_platform::{CacheLayer, Meters, RequestKind};
use lakebed_topics::Engine;
use topics::{TOPIC_METRICS, TopicMetric};

use super::BackendState;
use crate::AnyBackend;

impl Exposition {
    fn caches(&mut self, meters: &Meters) {
        let mut hits = Vec::new();
        let mut misses = Vec::new();
        for layer in CacheLayer::ALL {
            let name = format!("{layer:?}").to_lowercase();
            let (hit_count, miss_count) = meters.hits_and_misses(layer);
            hits.push((name.clone(), hit_count));
            misses.push((name, miss_count));
        }
        self.family("cache_hits_total", "Lookups that a cache has answered. The layers entry, write and read serve warm reads, window has rebuilt entries, and block has parts of files.", "layer", hits);
        self.family("cache_misses_total", "Lookups that a cache has passed on.", "layer", misses);
    }

    fn journal(&mut self, meters: &Meters) {
        self.begin(
            "journal_sync_seconds",
            "histogram",
            "The time to write and sync one group of appends. Only a standalone server has it.",
        );
        self.histogram("journal_sync_seconds", None, &meters.journal_syncs);
    }

    fn lake(&mut self, meters: &Meters) {
        self.begin(
            "commit_seconds",
            "histogram",
            "The time to catch up with a table's log and write one commit, without its files.",
        );
        self.histogram("commit_seconds", None, &meters.commits);
        self.begin(
            "store_request_seconds",
            "histogram",
            "The time of one request to an object store, up to the start of its answer. Each retry and each page of a listing counts, as on a bill. A lake in a folder has none.",
        );
        for kind in RequestKind::ALL {
            let label = Label { name: "kind", value: format!("{kind:?}").to_lowercase() };
            self.histogram("store_request_seconds", Some(label), meters.store_requests(*kind));
        }
    }

    /// A disk that cannot be measured must not hide the other metrics.
    async fn disk(&mut self, engine: &Engine) {
        let collected = engine.collected();
        self.single(
            "gc_deleted_logs_total",
            "Entry logs that collection has deleted.",
            Some(collected.deleted_logs),
        );
        self.single(
            "gc_deleted_bytes_total",
            "The size of the entry logs that collection has deleted.",
            Some(collected.deleted_bytes),
        );
        self.single(
            "gc_copied_bytes_total",
            "What was live in the entry logs that collection has deleted, and has been copied.",
            Some(collected.copied_bytes),
        );
        let Ok(disk) = engine.storage_stats().await else { return };
        let parts = [
            ("journal", disk.journal_bytes),
            ("logs", disk.log_bytes),
            ("index", disk.index_bytes),
            ("metadata", disk.metadata_bytes),
        ];
        let available =
            disk.folders.iter().filter_map(|folder| Some((&folder.path, folder.available_bytes?)));
        self.single("disk_used_bytes", "All that counts toward the quota.", Some(disk.used_bytes));
        self.family("disk_part_bytes", "What each part of the warm tier takes.", "part", parts);
        self.single(
            "disk_live_bytes",
            "The part of the entry logs that is not garbage.",
            Some(disk.live_bytes),
        );
        self.single(
            "disk_quota_bytes",
            "The value of --disk-quota, if it is set.",
            disk.quota_bytes,
        );
        self.family(
            "disk_available_bytes",
            "What is free on a folder's disk.",
            "folder",
            available,
        );
        self.single(
            "disk_short",
            "1 if space is so short that warm data goes early.",
            disk.is_short_of_space.map(u64::from),
        );
        self.single(
            "disk_problems",
            "How many problems keep appends from being taken, or entry logs from being collected.",
            Some(disk.problems.len() as u64),
        );
    }
}

pub(super) async fn metrics(backend: BackendState) -> impl IntoResponse {
    let topics = backend.overviews().await;
    let meters = &backend.platform().meters;
    let mut exposition = Exposition::default();
    let halted = topics.values().filter(|topic| topic.halted).count() as u64;
    exposition.family(
        "build_info",
        "Always 1. Its label has the version.",
        "version",
        [(env!("CARGO_PKG_VERSION"), 1)],
    );
    exposition.single(
        "healthy",
        "1 if /health answers 200.",
        Some(backend.problem().is_none().into()),
    );
    exposition.single(
        "halted_topics",
        "Topics whose offload stands still until an operator acts.",
        Some(halted),
    );
    for TopicMetric { name, help, value } in TOPIC_METRICS {
        exposition.family(
            name,
            help,
            "topic",
            topics.iter().filter_map(|(name, topic)| Some((name, value(topic)?))),
        );
    }
    exposition.caches(meters);
    exposition.lake(meters);
    if let AnyBackend::Standalone(engine) = &*backend {
        exposition.single(
            "left_tables",
            "Deleted topics' tables that stay in the lake, since their logs cannot be read.",
            Some(engine.left_tables().len() as u64),
        );
        exposition.journal(meters);
        exposition.disk(engine).await;
    }
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], exposition.0)
}
