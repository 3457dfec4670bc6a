//! Batches that have lost messages, for clients that do not acknowledge by batch index.
//!
//! Such a client acknowledges a batch once its application has acknowledged a message at every index,
//! which it never does if some are masked. Nothing then tells whether the others were processed, so the
//! batch cannot be taken for acknowledged. Once the client seems stuck at it, the batch is sent again,
//! in a form that has a message at every index.

use std::collections::BTreeMap;
use std::time::Duration;

use lakebed_platform::Timestamp;
use lakebed_protocol::entry::StoredEntry;
use lakebed_protocol::{MAX_INFLATED_BYTES, Position};

use super::cursor::Cursor;

/// An application has this long to acknowledge a message of a batch that it has gone past.
const PATIENCE: Duration = Duration::from_secs(10);
/// And this long if it has not gone past, as it cannot where all that follows is thinned too.
const LONG_PATIENCE: Duration = Duration::from_secs(60);
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// A batch beyond this many is watched only when it is next delivered.
const MAX_WATCHED: usize = 100_000;

#[derive(Debug, Default)]
pub(super) struct Thinned {
    /// The thinned batches that were sent and are not acknowledged, each with when that was. One that has
    /// been asked for again has no time.
    sent: BTreeMap<Position, Option<Timestamp>>,
    last_acknowledged: Option<Position>,
    is_shared: bool,
    /// Whether the subscription's clients are seen to need none of this.
    acknowledges_by_index: bool,
    next_look: Timestamp,
}

impl Thinned {
    /// Takes note of an acknowledgement that is not cumulative.
    pub(super) fn hear(&mut self, position: Position, is_by_index: bool) {
        self.last_acknowledged = self.last_acknowledged.max(Some(position));
        self.acknowledges_by_index = is_by_index || self.acknowledges_by_index;
        match self.acknowledges_by_index {
            true => self.sent.clear(),
            false => drop(self.sent.remove(&position)),
        }
    }

    /// Called when the cursor is moved, after which every batch comes as if for the first time.
    pub(super) fn reset(&mut self) {
        (self.sent, self.last_acknowledged) = Default::default();
    }

    /// Takes a thinned batch that is being sent, and returns the form for a client that is stuck at it.
    pub(super) fn sending(
        &mut self,
        entry: &StoredEntry,
        is_shared: bool,
        now: Timestamp,
    ) -> Option<StoredEntry> {
        let position = entry.position;
        self.is_shared = is_shared;
        let is_passed = self.last_acknowledged > Some(position);
        if self.sent.get(&position).is_some_and(|sent| sent.is_none() || is_passed) {
            self.sent.insert(position, None);
            let bytes = entry.with_repeats(MAX_INFLATED_BYTES).ok()?;
            return Some(StoredEntry::whole(position, bytes.into()));
        }
        if !self.acknowledges_by_index && self.sent.len() < MAX_WATCHED {
            self.sent.insert(position, Some(now));
        }
        None
    }

    /// How long until [`Self::take_stuck`] should be called, if it need be.
    pub(super) fn wait(&self, now: Timestamp) -> Option<Duration> {
        let is_watching = !self.sent.is_empty() && self.acknowledges_individually();
        is_watching.then(|| self.next_look.since(now))
    }

    /// Readers and others that acknowledge cumulatively get past any batch, however seldom they do it.
    fn acknowledges_individually(&self) -> bool {
        self.is_shared || self.last_acknowledged.is_some()
    }

    /// The batches that must be sent again.
    pub(super) fn take_stuck(&mut self, cursor: &Cursor, now: Timestamp) -> Vec<Position> {
        if self.wait(now).is_none() || now < self.next_look {
            return Vec::new();
        }
        self.next_look = now.after(LOOK_INTERVAL);
        self.sent.retain(|position, _| !cursor.is_acknowledged(*position));
        let if_stuck = |(position, sent): (&Position, &mut Option<Timestamp>)| {
            let is_passed = self.last_acknowledged > Some(*position);
            let patience = if is_passed { PATIENCE } else { LONG_PATIENCE };
            sent.take_if(|sent| now.since(*sent) >= patience).map(|_| *position)
        };
        self.sent.iter_mut().filter_map(if_stuck).collect()
    }
}
