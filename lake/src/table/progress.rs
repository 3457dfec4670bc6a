//! How far each partition has been offloaded, and which parts of that the table has lost.

use std::collections::BTreeMap;
use std::ops::Range;

use lakebed_protocol::Position;
use serde::{Deserialize, Serialize};

pub(super) const EPOCH_TXN: &str = "lakebed/epoch";
/// The version up to which the log has been read back, and has no hole.
pub(super) const CHECKED_TXN: &str = "lakebed/checked";

const PARTITION_PREFIX: &str = "lakebed/partition/";

/// The entries of one partition from one bound up to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub partition: i32,
    pub from: Position,
    pub to: Position,
}

/// The table's `txn` actions, and the holes that its commits show.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    pub(super) txns: BTreeMap<String, i64>,
    /// Sorted, and never an empty list.
    holes: BTreeMap<i32, Vec<Range<Position>>>,
}

/// A `txn` holds one number of 63 bits, so a position takes two. They name the last entry.
fn txn_names(partition: i32) -> [String; 2] {
    ["ledger", "entry"].map(|part| format!("{PARTITION_PREFIX}{partition}/{part}"))
}

impl Progress {
    pub(super) fn number(&self, txn: &str) -> Option<u64> {
        self.txns.get(txn).and_then(|number| u64::try_from(*number).ok())
    }

    pub(super) fn partitions(&self) -> impl Iterator<Item = i32> {
        let partition = |name: &String| {
            name.strip_prefix(PARTITION_PREFIX)?.strip_suffix("/ledger")?.parse().ok()
        };
        self.txns.keys().filter_map(partition)
    }

    /// The bound after the last entry that was offloaded.
    pub(super) fn end(&self, partition: i32) -> Position {
        match txn_names(partition).map(|name| self.number(&name)) {
            [Some(ledger), Some(entry)] => Position::new(ledger, entry).next(),
            _ => Position::START,
        }
    }

    /// What the table needs next: its first hole, or else all after its end.
    pub(super) fn wanted(&self, partition: i32) -> Range<Position> {
        self.holes
            .get(&partition)
            .map_or(self.end(partition)..Position::END, |holes| holes[0].clone())
    }

    pub(super) fn has_holes(&self) -> bool {
        !self.holes.is_empty()
    }

    /// The `txn` actions of a commit that adds `span`. One that fills a hole has none.
    pub(super) fn txns_for(&self, span: &Span) -> impl Iterator<Item = (String, i64)> + use<> {
        let numbers = [span.to.ledger as i64, span.to.entry as i64 - 1];
        let advances = span.to > self.end(span.partition);
        txn_names(span.partition).into_iter().zip(numbers).filter(move |_| advances)
    }

    /// Takes in a commit's span, before that commit's `txn` actions.
    pub(super) fn add(&mut self, span: &Span) {
        self.void(&Span { from: self.end(span.partition), to: span.from, ..*span });
        let Some(holes) = self.holes.remove(&span.partition) else { return };
        let remainders = holes.into_iter().flat_map(|hole| {
            [hole.start..hole.end.min(span.from), hole.start.max(span.to)..hole.end]
        });
        remainders.for_each(|hole| self.void(&Span { from: hole.start, to: hole.end, ..*span }));
    }

    pub(super) fn void(&mut self, span: &Span) {
        if span.from < span.to {
            let holes = self.holes.entry(span.partition).or_default();
            holes.insert(holes.partition_point(|hole| hole.start < span.from), span.from..span.to);
        }
    }
}
