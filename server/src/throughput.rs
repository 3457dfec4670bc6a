//! Each topic's traffic over the last minutes, for the console's chart.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use lakebed_protocol::TopicName;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::MissedTickBehavior;

use crate::Backend;

const STEP: Duration = Duration::from_secs(2);
const STEPS: u64 = 450;

/// Messages in, messages out, and rows committed.
type Counts = [u64; 3];

#[derive(Default)]
pub(crate) struct Throughput(Mutex<History>);

#[derive(Default)]
struct History {
    steps: u64,
    topics: BTreeMap<TopicName, Track>,
}

#[derive(Default)]
struct Track {
    totals: Counts,
    /// Only the steps in which something has happened.
    busy: VecDeque<(u64, Counts)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Series {
    step_seconds: u64,
    /// Oldest first.
    steps: Vec<Counts>,
}

impl Throughput {
    /// Never ends.
    pub(crate) async fn keep_sampling(&self, backend: &Backend) {
        let mut ticks = tokio::time::interval(STEP);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            let counters = backend.counters().await;
            let History { steps, topics } = &mut *self.0.lock();
            topics.retain(|name, _| counters.contains_key(name));
            for (name, now) in counters {
                let (track, totals) = (
                    topics.entry(name).or_default(),
                    [now.messages_in, now.messages_out, now.rows_committed],
                );
                let mut counts =
                    [0, 1, 2].map(|index| totals[index].saturating_sub(track.totals[index]));
                // A cluster's count began long before this process first heard of it.
                if matches!(backend, Backend::Attached(_)) && track.totals[0] == 0 {
                    counts[0] = 0;
                }
                track.totals = totals;
                track.busy.extend((counts != [0; 3]).then_some((*steps, counts)));
                track.busy.pop_front_if(|(step, _)| *step + STEPS <= *steps);
            }
            *steps += 1;
        }
    }

    /// The sum over the topics that are chosen.
    pub(crate) fn series(&self, is_chosen: impl Fn(&TopicName) -> bool) -> Series {
        let history = self.0.lock();
        let first = history.steps.saturating_sub(STEPS);
        let mut steps = vec![[0; 3]; (history.steps - first) as usize];
        let tracks = history.topics.iter().filter(|(name, _)| is_chosen(name));
        for (step, counts) in
            tracks.flat_map(|(_, track)| &track.busy).filter(|(step, _)| *step >= first)
        {
            let sums = steps[(step - first) as usize].iter_mut();
            sums.zip(counts).for_each(|(sum, count)| *sum += count);
        }
        Series { step_seconds: STEP.as_secs(), steps }
    }
}
