//! What Lakebed's commits consist of.

use arrow::datatypes::SchemaRef;
use deltalake::kernel::{Remove, Transaction};
use lakebed_platform::Timestamp;
use lakebed_protocol::Position;
use serde_json::json;

use super::actions::{Action, CommitInfo, Provenance};
use super::follower::Follower;
use super::metadata::{self, Identity};
use super::progress::{CHECKED_TXN, EPOCH_TXN};
use super::{Snapshot, Span};
use crate::UploadedFile;

/// New rows for a table.
#[derive(Debug)]
pub struct Append {
    /// The entries that the files hold, for each partition from where the table wants them.
    pub spans: Vec<Span>,
    pub files: Vec<UploadedFile>,
    /// The files' columns, with the partition.
    pub schema: SchemaRef,
    /// The formatter's description of the record columns among them.
    pub columns: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Committed,
    /// The table has moved on. The caller starts again from what it wants now.
    Superseded,
}

pub(super) enum Change<'a> {
    /// `base` is the snapshot from which the rows were made.
    Append { append: &'a Append, base: &'a Snapshot },
    /// Takes a commit's files out of the table, and makes a hole of what they held.
    Void { spans: &'a [Span], files: &'a [String] },
    /// Fills a hole with no rows.
    GiveUp(Span),
    /// Records the writer's epoch, and nothing else, unless the table has seen `epoch`.
    Fence { epoch: u64 },
}

/// Who commits, and when.
pub(super) struct Author<'a> {
    pub(super) identity: &'a Identity,
    pub(super) epoch: u64,
    pub(super) commit_id: &'a str,
    pub(super) now: Timestamp,
}

impl Change<'_> {
    /// The comparison of the compare-and-swap.
    pub(super) fn fits(&self, current: &Snapshot) -> bool {
        match self {
            Self::Append { append, base } => {
                let is_wanted = |span: &Span| {
                    let wanted = current.wanted(span.partition);
                    span.from == wanted.start && span.from < span.to && span.to <= wanted.end
                };
                current.folder == base.folder
                    && current.columns() == base.columns()
                    && append.spans.iter().all(is_wanted)
            }
            Self::GiveUp(span) => {
                span.to < Position::END && current.wanted(span.partition) == (span.from..span.to)
            }
            Self::Void { files, .. } => files.iter().all(|path| current.files.contains_key(path)),
            Self::Fence { epoch } => {
                current.version.is_some() && current.progress.number(EPOCH_TXN) < Some(*epoch)
            }
        }
    }

    pub(super) fn actions(&self, follower: &Follower, author: &Author) -> Vec<Action> {
        let (current, now) = (&*follower.snapshot, author.now.0 as i64);
        let mut provenance =
            Provenance { id: author.commit_id.to_owned(), ..Provenance::default() };
        let mut txns = vec![(EPOCH_TXN.to_owned(), author.epoch as i64)];
        txns.extend(follower.checked.map(|version| (CHECKED_TXN.to_owned(), version as i64)));
        let mut actions = Vec::new();
        match self {
            Self::Append { append, .. } => {
                provenance.adds.clone_from(&append.spans);
                txns.extend(append.spans.iter().flat_map(|span| current.progress.txns_for(span)));
                actions.extend(metadata_actions(append, current, author));
                actions.extend(
                    append
                        .files
                        .iter()
                        .map(|file| Action { add: Some(file.0.clone()), ..Action::default() }),
                );
            }
            Self::Void { spans, files } => {
                provenance.voids = spans.to_vec();
                let remove = |path: &String| Remove {
                    path: path.clone(),
                    data_change: true,
                    deletion_timestamp: Some(now),
                    ..Remove::default()
                };
                actions.extend(
                    files
                        .iter()
                        .map(|path| Action { remove: Some(remove(path)), ..Action::default() }),
                );
            }
            Self::GiveUp(span) => provenance.adds.push(*span),
            Self::Fence { .. } => {}
        }

        let is_blind = provenance.voids.is_empty();
        let info = [
            ("timestamp", json!(now)),
            ("operation", json!(if is_blind { "WRITE" } else { "FSCK" })),
            ("operationParameters", if is_blind { json!({"mode": "Append"}) } else { json!({}) }),
            ("isBlindAppend", json!(is_blind)),
            ("engineInfo", json!(concat!("Lakebed/", env!("CARGO_PKG_VERSION")))),
        ];
        let rest = info.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let info = Action {
            commit_info: Some(CommitInfo { lakebed: Some(provenance), rest }),
            ..Action::default()
        };
        let txn = |(app_id, version)| Action {
            txn: Some(Transaction { app_id, version, last_updated: Some(now) }),
            ..Action::default()
        };
        [info].into_iter().chain(actions).chain(txns.into_iter().map(txn)).collect()
    }
}

/// The actions that create the table, or add the columns that it lacks.
fn metadata_actions(append: &Append, current: &Snapshot, author: &Author) -> Vec<Action> {
    let with_columns = |known: &super::actions::Metadata| {
        known.with_columns(append.schema.fields(), &append.columns)
    };
    let action = |metadata| Action { meta_data: Some(metadata), ..Action::default() };
    match current.metadata.as_deref() {
        Some(known) => Some(with_columns(known))
            .filter(|grown| grown != known)
            .map(action)
            .into_iter()
            .collect(),
        None => vec![
            Action { protocol: Some(metadata::PROTOCOL), ..Action::default() },
            action(with_columns(&author.identity.new_metadata(author.now))),
        ],
    }
}
