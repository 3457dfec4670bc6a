//! How many topics may do one kind of work on the lake at once. The others wait in the order in
//! which they came.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Each topic at work has a few requests under way, and each request takes a descriptor.
const TOPICS_AT_ONCE: usize = 256;
const COUNTS_AT_ONCE: usize = 2;

#[derive(Debug)]
#[non_exhaustive]
pub struct Turns {
    pub commits: Queue,
    /// A turn covers the confirmation of a topic's commits, and the release that follows.
    pub releases: Queue,
    pub opens: Queue,
    /// A turn covers the listing of a table for the sake of a figure, which can wait.
    pub counts: Queue,
}

#[derive(Debug)]
pub struct Queue(Semaphore);

impl Default for Turns {
    fn default() -> Self {
        let queue = || Queue(Semaphore::new(TOPICS_AT_ONCE));
        let counts = Queue(Semaphore::new(COUNTS_AT_ONCE));
        Self { commits: queue(), releases: queue(), opens: queue(), counts }
    }
}

impl Queue {
    /// The turn lasts until the result is dropped.
    pub async fn take_turn(&self) -> SemaphorePermit<'_> {
        self.0.acquire().await.expect("the semaphore is never closed")
    }
}
