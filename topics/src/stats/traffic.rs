use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A rate reaches back to a look that is at least this old, or else to the start.
const WINDOW: Duration = Duration::from_secs(10);

/// Counts messages and their bytes.
#[derive(Debug)]
pub(crate) struct Traffic {
    counts: [AtomicU64; 2],
    /// The counts at two earlier looks, the older first.
    looks: Mutex<[(Instant, [u64; 2]); 2]>,
}

impl Default for Traffic {
    fn default() -> Self {
        Self { counts: Default::default(), looks: Mutex::new([(Instant::now(), [0; 2]); 2]) }
    }
}

impl Traffic {
    pub(crate) fn add(&self, messages: u64, bytes: u64) {
        self.counts[0].fetch_add(messages, Ordering::Relaxed);
        self.counts[1].fetch_add(bytes, Ordering::Relaxed);
    }

    pub(super) fn messages(&self) -> u64 {
        self.counts[0].load(Ordering::Relaxed)
    }

    /// Both counts, and both for each second.
    pub(super) fn look(&self) -> ([u64; 2], [f64; 2]) {
        let looks = &mut *self.looks.lock();
        let (now, counts) =
            (Instant::now(), self.counts.each_ref().map(|count| count.load(Ordering::Relaxed)));
        if now - looks[1].0 >= WINDOW {
            *looks = [looks[1], (now, counts)];
        }
        let (since, earlier) = looks[0];
        let seconds = (now - since).as_secs_f64().max(1.0);
        (counts, [0, 1].map(|index| (counts[index] - earlier[index]) as f64 / seconds))
    }
}
