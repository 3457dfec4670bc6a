//! The engine against a model, through random work, faults and crashes. `docs/internals/testing.md` has
//! the method. `SEEDS=0..2500` runs more than the usual seeds, and `SEEDS=17..18` one.

mod model;
mod run;

use std::ops::Range;

use run::{Flaw, Run};

const USUAL_SEEDS: Range<u64> = 0..300;

/// Each seed has a runtime of its own, so that no other seed's tasks bear on it.
fn failure_of(seed: u64, flaw: Option<Flaw>) -> Option<String> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(async { Run::new(seed, flaw).play().await.err() })
}

/// Plays the seeds that `SEEDS` names, or else the `usual` ones, on all cores.
pub(super) fn play_all(usual: Range<u64>, failure_of: fn(u64) -> Option<String>) {
    let seeds = std::env::var("SEEDS").map_or(usual, |given| {
        let (first, end) = given.split_once("..").expect("SEEDS is a range such as 0..100");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let threads = std::thread::available_parallelism().unwrap().get();
    let failure = |seed: u64| {
        let failure = std::panic::catch_unwind(|| failure_of(seed));
        Some(format!(
            "SEEDS={seed}..{}: {}",
            seed + 1,
            failure.unwrap_or(Some("a panic".to_owned()))?
        ))
    };
    let failures: Vec<_> = std::thread::scope(|scope| {
        let share = |first| {
            seeds.clone().skip(first).step_by(threads).filter_map(failure).collect::<Vec<_>>()
        };
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn no_crash_loses_or_doubles_a_message() {
    play_all(USUAL_SEEDS, |seed| failure_of(seed, None));
}

fn is_caught(flaw: Flaw, promises: &[&str]) {
    let failure = USUAL_SEEDS
        .filter_map(|seed| failure_of(seed, Some(flaw)))
        .find(|failure| promises.iter().any(|promise| failure.starts_with(promise)));
    assert!(failure.is_some(), "{flaw:?} passes");
}

#[test]
fn a_removed_journal_sync_is_caught() {
    is_caught(Flaw::NoJournalSync, &["promise 1"]);
}

#[test]
fn a_removed_folder_sync_in_the_lake_is_caught() {
    is_caught(Flaw::NoLakeFolderSync, &["promise 3"]);
}

#[test]
fn a_release_before_the_commit_is_caught() {
    is_caught(Flaw::EarlyRelease, &["promise 3"]);
}
