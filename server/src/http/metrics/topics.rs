//! The metrics that have a sample for each topic. The manual's reference is made from their texts.

use lakebed_topics::stats::Overview;

pub(super) struct TopicMetric {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) value: fn(&Overview) -> Option<u64>,
}

pub(super) const TOPIC_METRICS: &[TopicMetric] = &[
    TopicMetric {
        name: "offload_lag_seconds",
        help: "How long the oldest entry that is due has waited for its confirmed commit: up to two commit intervals when all is well. Attached, it is an upper bound for the partitions that the process has.",
        value: |topic| topic.lag_seconds,
    },
    TopicMetric {
        name: "offload_lag_bytes",
        help: "The size of the entries that are not in confirmed commits while some are due, less what a size threshold keeps back.",
        value: |topic| topic.lag_bytes,
    },
    TopicMetric {
        name: "offload_off",
        help: "1 if no offload threshold is in force, so that the topic's messages stay on one disk.",
        value: |topic| Some(topic.offload_off.is_some().into()),
    },
    TopicMetric {
        name: "topic_halted",
        help: "1 if offload stands still until an operator acts.",
        value: |topic| Some(topic.halted.into()),
    },
    TopicMetric {
        name: "topic_paused",
        help: "1 if an operator has paused offload.",
        value: |topic| Some(topic.paused.into()),
    },
    TopicMetric {
        name: "topic_problems",
        help: "How many errors and warnings the console shows for the topic.",
        value: |topic| Some(topic.problems.len() as u64),
    },
    TopicMetric {
        name: "warm_bytes",
        help: "The size of the entries in the bookie, as they were sent. Only a standalone server has it.",
        value: |topic| topic.warm_bytes,
    },
    TopicMetric {
        name: "cold_bytes",
        help: "The size of the entries in confirmed commits, as they were sent, but for those that have expired. Only a standalone server has it.",
        value: |topic| topic.cold_bytes,
    },
    TopicMetric {
        name: "table_bytes",
        help: "The size of the table's live files.",
        value: |topic| Some(topic.table.bytes),
    },
    TopicMetric {
        name: "table_replaced_bytes",
        help: "The size of the files that have left the table, and wait for the vacuum. Only the process that does the table's upkeep has it.",
        value: |topic| topic.table.replaced_bytes,
    },
    TopicMetric {
        name: "table_files",
        help: "The number of the table's live files.",
        value: |topic| Some(topic.table.files),
    },
    TopicMetric {
        name: "table_rows",
        help: "The rows in the table's live files.",
        value: |topic| Some(topic.table.rows),
    },
    TopicMetric {
        name: "messages_in_total",
        help: "Messages from producers. Attached, it is the cluster's count.",
        value: |topic| Some(topic.counters.messages_in),
    },
    TopicMetric {
        name: "messages_out_total",
        help: "Messages to consumers.",
        value: |topic| Some(topic.counters.messages_out),
    },
    TopicMetric {
        name: "commits_total",
        help: "Commits by which this process has added rows.",
        value: |topic| Some(topic.table.appended.commits),
    },
    TopicMetric {
        name: "rows_total",
        help: "Rows that this process has committed.",
        value: |topic| Some(topic.table.appended.rows),
    },
    TopicMetric {
        name: "raw_rows_total",
        help: "Committed rows that keep their payload in __raw.",
        value: |topic| Some(topic.table.appended.raw_rows),
    },
    TopicMetric {
        name: "undecoded_rows_total",
        help: "Committed rows whose message could not be decoded.",
        value: |topic| Some(topic.table.appended.undecoded_rows),
    },
    TopicMetric {
        name: "incomplete_rows_total",
        help: "Committed rows in which a value filled no column. Their __error names it.",
        value: |topic| Some(topic.table.appended.incomplete_rows),
    },
    TopicMetric {
        name: "skipped_entries_total",
        help: "Attached: entries that an eviction, a TTL or clear-backlog took before their offload.",
        value: |topic| topic.skipped_entries,
    },
    TopicMetric {
        name: "proved_files_total",
        help: "Files that were read back and rebuilt: before a release, after a merge, or by a scrub.",
        value: |topic| Some(topic.table.proofs.files),
    },
    TopicMetric {
        name: "proved_bytes_total",
        help: "The size of the files that were read back and rebuilt.",
        value: |topic| Some(topic.table.proofs.bytes),
    },
    TopicMetric {
        name: "proof_failures_total",
        help: "Files, merges and other engines' rewrites that have failed their proof.",
        value: |topic| Some(topic.table.proofs.failures),
    },
    TopicMetric {
        name: "unsettled_rewrites",
        help: "Other engines' rewrites that still need the files which they have replaced.",
        value: |topic| Some(topic.table.unsettled_rewrites),
    },
    TopicMetric {
        name: "lost_ranges",
        help: "Ranges of ids that a repair has given up, or a cluster has dropped before their offload.",
        value: |topic| Some(topic.table.lost_ranges),
    },
    TopicMetric {
        name: "iceberg_lag_versions",
        help: "The table's versions that its Iceberg metadata has yet to follow: up to a minute's commits when all is well.",
        value: |topic| Some(topic.table.version?.saturating_sub(topic.table.iceberg_version?)),
    },
    TopicMetric {
        name: "current_rows",
        help: "The rows in the current table. A topic without one has no current_ metrics.",
        value: |topic| Some(topic.table.current.as_ref()?.rows),
    },
    TopicMetric {
        name: "current_bytes",
        help: "The size of the current table's live files.",
        value: |topic| Some(topic.table.current.as_ref()?.bytes),
    },
    TopicMetric {
        name: "current_replaced_bytes",
        help: "The size of the current table's files that wait for the vacuum. It is known from that table's first vacuum after a start.",
        value: |topic| topic.table.current.as_ref()?.replaced_bytes,
    },
    TopicMetric {
        name: "current_lag_seconds",
        help: "How far the current table is behind the topic's confirmed table.",
        value: |topic| Some(topic.table.current.as_ref()?.lag_seconds),
    },
    TopicMetric {
        name: "current_behind_rows",
        help: "About how many confirmed rows the current table has yet to apply.",
        value: |topic| Some(topic.table.current.as_ref()?.behind_rows),
    },
    TopicMetric {
        name: "current_keyless_messages_total",
        help: "Messages that the current table has passed over, since they have no key. It outlives a restart.",
        value: |topic| Some(topic.table.current.as_ref()?.keyless_messages),
    },
    TopicMetric {
        name: "current_undecoded_messages_total",
        help: "Messages that the current table has passed over, since they cannot be decoded. It outlives a restart.",
        value: |topic| Some(topic.table.current.as_ref()?.undecoded_messages),
    },
];
