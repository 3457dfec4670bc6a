//! Two attached processes against a model, through random work, faults and crashes.
//! `docs/internals/testing.md` has the method. `SEEDS=0..2500` runs more than the usual seeds, and
//! `SEEDS=17..18` one.

mod model;
mod run;

use std::ops::Range;

use model::Violation;
use run::{Flaw, Run};

const USUAL_SEEDS: Range<u64> = 0..50;

/// Each seed has a runtime of its own, so that no other seed's tasks bear on it. Returns a hash of
/// all that the processes have told the cluster.
fn play(seed: u64, flaw: Option<Flaw>) -> Result<u64, Violation> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(async { Run::new(seed, flaw).play().await })
}

fn seeds() -> Range<u64> {
    let Ok(given) = std::env::var("SEEDS") else { return USUAL_SEEDS };
    let (first, end) = given.split_once("..").expect("SEEDS is a range such as 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_crash_loses_or_doubles_an_entry_of_the_cluster() {
    let threads = std::thread::available_parallelism().unwrap().get();
    let failure = |seed: u64| {
        let cause = match std::panic::catch_unwind(|| play(seed, None)) {
            Ok(outcome) => outcome.err()?.to_string(),
            Err(_) => "a panic".to_owned(),
        };
        Some(format!("SEEDS={seed}..{}: {cause}", seed + 1))
    };
    let failures: Vec<_> = std::thread::scope(|scope| {
        let share =
            |first| seeds().skip(first).step_by(threads).filter_map(failure).collect::<Vec<_>>();
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn equal_seeds_give_equal_runs() {
    for seed in seeds().step_by(15) {
        assert_eq!(play(seed, None), play(seed, None), "seed {seed}");
    }
}

/// With this seed, a process finds a schema that another has written and not yet synced.
#[test]
fn a_schema_of_another_process_is_durable_before_its_rows() {
    assert_eq!(play(1019, None).err(), None);
}

fn assert_caught(flaw: Flaw, is_expected: fn(&Violation) -> bool) {
    let catches = |seed: &u64| play(*seed, Some(flaw)).is_err_and(|found| is_expected(&found));
    let seed = USUAL_SEEDS.into_iter().find(catches);
    println!("{flaw:?} is caught by the seed {}", seed.expect("the flaw passes"));
}

#[test]
fn an_acknowledgement_before_the_commit_is_caught() {
    assert_caught(Flaw::AcknowledgesOnArrival, |found| matches!(found, Violation::NotDurable(_)));
}

#[test]
fn a_gap_that_is_passed_without_the_brokers_account_is_caught() {
    assert_caught(Flaw::PassesAnyGap, |found| matches!(found, Violation::NotDurable(_)));
}

#[test]
fn a_log_that_is_not_synced_is_caught() {
    assert_caught(Flaw::NoLogSync, |found| matches!(found, Violation::NotDurable(_)));
}

#[test]
fn an_acknowledgement_before_the_table_is_durably_noted_is_caught() {
    assert_caught(Flaw::NoSyncOfNotedTable, |found| *found == Violation::NotNoted);
}
