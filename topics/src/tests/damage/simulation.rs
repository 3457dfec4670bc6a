//! The engine against a model, through random damage and repairs. `docs/internals/testing.md` has the
//! method. `SEEDS=0..10000` runs more than the usual seeds, and `SEEDS=17..18` one.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use lakebed_lake::Span;
use lakebed_platform::{Clock, Disk, Timestamp};
use lakebed_policies::{Layout, Retention};
use tokio::time::sleep;

use super::outside_engine::{self, ids_of, without};
use super::*;
use crate::tests::simulation::play_all;

const USUAL_SEEDS: Range<u64> = 0..100;
const STEPS: usize = 24;
const PARTITIONS: u32 = 2;
const RETENTION: Duration = Duration::from_mins(5);
const DAY_MILLIS: u64 = 86_400_000;

type Verdict = Result<(), String>;

struct Run {
    world: World,
    random: fastrand::Rng,
    engine: Engine,
    /// Ledger ids are unique across partitions, so one map has all messages.
    sent: Messages,
    arrivals: BTreeMap<Position, Arrival>,
    has_retention: bool,
    /// The messages that the outside engine has deleted. A warm copy may still give them.
    deleted: BTreeSet<(Position, usize)>,
    /// What repairs have said that they give up.
    lost: Vec<Span>,
    /// Whether anything has been destroyed that may have been an only copy.
    may_lose: bool,
    /// Whether the lake has been damaged since the last repair.
    is_damaged: bool,
    failed_proofs: u64,
    steps: Vec<String>,
}

#[derive(Clone, Copy)]
struct Arrival {
    partition: i32,
    at: Timestamp,
}

impl Run {
    async fn new(seed: u64, flaw: Option<Flaw>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new();
        let has_retention = random.u8(..4) == 0;
        world.settings.rollover.max_entries = random.u64(3..20);
        let policies = &mut world.settings.policies;
        policies.deletion_lag_millis = random.choice([0, 0, 25_000, 100_000]);
        policies.layout = random.choice([Layout::Mirrored, Layout::Flat]);
        policies.vacuum_after_millis = random.choice([60_000, DAY_MILLIS]);
        policies.is_data_managed = Some(random.bool());
        policies.retention = Retention::new(5, -1).ok().filter(|_| has_retention);
        if let Some(flaw) = flaw {
            flaw.plant(&world, 9);
        }
        let engine = world.start().await;
        engine.create_topic("t".parse().unwrap(), PARTITIONS).await.unwrap();
        Self {
            world,
            random,
            engine,
            sent: Messages::new(),
            arrivals: BTreeMap::new(),
            has_retention,
            deleted: BTreeSet::new(),
            lost: Vec::new(),
            may_lose: false,
            is_damaged: false,
            failed_proofs: 0,
            steps: Vec::new(),
        }
    }

    /// With `harms_the_lake` unset, the only faults are crashes and the planted flaw.
    async fn play(&mut self, harms_the_lake: bool) -> Verdict {
        for _ in 0..STEPS {
            match self.random.u8(..if harms_the_lake { 24 } else { 14 }) {
                0..7 => self.produce(1).await,
                7 => self.produce(8).await,
                8..11 => sleep(Duration::from_millis(self.random.u64(..60_000))).await,
                11 => self.restart().await?,
                12 | 13 => self.check_replay().await?,
                14..18 => self.damage_lake().await,
                18 => self.damage_warm_copy().await?,
                19 => self.lose_mount().await?,
                20..22 => self.play_outside_engine().await,
                _ => self.repair().await?,
            }
        }
        self.finish().await
    }

    async fn finish(&mut self) -> Verdict {
        self.check_replay().await?;
        set(&self.engine, |policies| policies.deletion_lag_millis = Some(0)).await;
        let is_done = |engine: &Engine| {
            cure(engine).is_none()
                && topic(engine)
                    .partitions()
                    .iter()
                    .all(|one| one.log.warm_ledgers().iter().all(Range::is_empty))
        };
        // A repair may have entries offloaded again whose new file the planted flaw then spoils.
        for round in 0.. {
            self.repair().await?;
            wait(5).await;
            if is_done(&self.engine) {
                break;
            } else if round == 4 {
                return Err(format!(
                    "the topic does not recover: {:?}",
                    topic(&self.engine).context.driver.status()
                ));
            }
        }
        self.count_failed_proofs();
        self.engine.shut_down().await.map_err(|error| error.to_string())?;
        self.engine = self.world.restore().await;
        self.steps.push("a restore".to_owned());
        self.check_replay().await?;
        match cure(&self.engine) {
            None => Ok(()),
            Some(_) => Err(format!(
                "damage outlasts a repair: {:?}",
                topic(&self.engine).context.driver.status()
            )),
        }
    }

    fn count_failed_proofs(&mut self) {
        self.failed_proofs += topic(&self.engine).context.cold().table().stats().proofs.failures;
    }

    /// The producers' clocks are up to a day off.
    async fn produce(&mut self, rounds: usize) {
        for _ in 0..rounds {
            for partition in topic(&self.engine).partitions() {
                let now = self.world.clock.now();
                let published = now.0 + self.random.u64(..3) * DAY_MILLIS - DAY_MILLIS;
                let first = self.arrivals.len() as u64;
                let numbers = first..first + self.random.u64(1..5);
                let entries: Vec<_> = numbers
                    .map(|number| batch(number, self.random.usize(..4), published))
                    .collect();
                let sent = send_to(&partition, entries).await;
                let arrival = Arrival { partition: partition.name().index, at: now };
                self.arrivals.extend(sent.iter().map(|entry| (entry.position, arrival)));
                self.sent.extend(messages_in(&sent));
            }
            sleep(INTERVAL).await;
        }
    }

    async fn restart(&mut self) -> Verdict {
        self.steps.push("a crash".to_owned());
        self.count_failed_proofs();
        self.world.crash(self.random.u64(..));
        self.engine = self
            .world
            .try_start(false)
            .await
            .map_err(|error| format!("it does not start: {error}"))?;
        self.engine.topic(&"t".parse().unwrap()).map(drop).map_err(|error| error.to_string())
    }

    /// Another engine's files and commits have no checksums, so they are only deleted or cut short.
    async fn damage_lake(&mut self) {
        let objects = self.world.lake().store().list(Some(&"public/default/t".into()));
        let mut objects: Vec<_> = objects.try_collect().await.unwrap();
        let is_log = self.random.u8(..3) == 0;
        // Iceberg's files have random names, which would make a seed's damage differ between runs.
        objects.retain(|object| !object.location.as_ref().contains("_iceberg"));
        objects.retain(|object| {
            object.location.as_ref().contains("_delta_log") == is_log && object.size > 0
        });
        // The names of Lakebed's files are random, and must not decide what a seed does.
        objects.sort_by_key(|object| {
            (object.last_modified, object.location.as_ref().contains("=1"), object.size)
        });
        let newest = objects.len().saturating_sub(self.random.usize(1..20));
        let Some(object) = self.random.choice(&objects[newest..]) else { return };
        let path = &object.location;
        let content = content_of(&self.world, path).await;
        let is_own =
            path.as_ref().contains("/part-") || content.starts_with(br#"{"commitInfo":{"lakebed""#);
        // Only a commit's first bytes, which say that it has a checksum, are not covered by it.
        let offset = self.random.usize(40.min(content.len() - 1)..content.len());
        let kind = match self.random.u8(..4) {
            0 if is_own => {
                let bit = self.random.u8(..8);
                change(&self.world, path, |content| content[offset] ^= 1 << bit).await;
                "a flipped bit"
            }
            1 if is_own => {
                change(&self.world, path, |content| {
                    content[offset..].iter_mut().take(64).for_each(|byte| *byte = !*byte)
                })
                .await;
                "garbage"
            }
            2 if is_own || !is_log => {
                change(&self.world, path, |content| content.truncate(offset)).await;
                "a cut"
            }
            _ => {
                delete(&self.world, path).await;
                "a deletion"
            }
        };
        self.may_lose |= self.is_damaged
            || !is_log && kind != "a flipped bit"
            || is_log && !self.deleted.is_empty();
        self.may_lose |=
            is_log && self.world.settings.policies.vacuum_after_millis < Some(DAY_MILLIS);
        self.is_damaged = true;
        self.steps.push(format!("{kind} in {path}"));
    }

    async fn damage_warm_copy(&mut self) -> Verdict {
        topic(&self.engine)
            .context
            .shared
            .bookie
            .flush()
            .await
            .map_err(|error| error.to_string())?;
        let folder = std::path::Path::new("/data/ledgers");
        let logs =
            self.world.disk.list(folder).unwrap().into_iter().filter(|name| name.ends_with(".log"));
        let Some(path) = logs.max().map(|name| folder.join(name)) else { return Ok(()) };
        let file = self.world.disk.open(&path).unwrap();
        let content = file.read_at(0, file.info().unwrap().size as usize).unwrap();
        let offsets: Vec<_> =
            (0..content.len()).filter(|at| content[*at..].starts_with(b"message ")).collect();
        let Some(offset) = self.random.choice(offsets) else { return Ok(()) };
        self.world.disk.flip_bit(&path, offset).unwrap();
        self.may_lose = true;
        self.steps.push("a flipped bit in a warm entry".to_owned());
        self.restart().await
    }

    async fn lose_mount(&mut self) -> Verdict {
        self.steps.push("a lost mount".to_owned());
        self.world.lake_disk.swap_folders("/lake", "/aside");
        self.produce(3).await;
        let written = self.world.lake_disk.list("/lake".as_ref()).unwrap_or_default();
        self.world.lake_disk.swap_folders("/lake", "/aside");
        if written.is_empty() {
            Ok(())
        } else {
            Err(format!("{written:?} is written under a lost mount"))
        }
    }

    /// The engine changes values only in entries that keep all their rows, since nothing could show
    /// another change once the originals are destroyed too.
    async fn play_outside_engine(&mut self) {
        if self.is_damaged || self.world.table().await.files().next().is_none() {
            return;
        }
        let kind = self.random.u8(..6);
        let chosen = self.random.u64(..5);
        let is_chosen =
            |(position, index): (Position, usize)| (position.entry + index as u64) % 5 == chosen;
        let mut deleted = Vec::new();
        let edit = |rows: RecordBatch| {
            let ids = ids_of(&rows);
            let keeps_all_rows = |entry: Position| {
                let mut messages =
                    self.sent.range((entry, 0)..(entry.next(), 0)).map(|(id, _)| *id);
                messages.all(|id| ids.contains(&id) && (kind < 3 || !is_chosen(id)))
            };
            let spoiled =
                add_one(&rows, "__sequence_id", |row| row % 3 == 0 && keeps_all_rows(ids[row].0));
            if kind >= 3 {
                deleted.extend(ids.iter().copied().filter(|id| is_chosen(*id)));
            }
            match kind {
                0 => rows,
                1 => spoiled,
                2 | 3 => without(&rows, is_chosen),
                _ => without(&spoiled, is_chosen),
            }
        };
        let is_settled = self.world.table().await.unsettled_rewrites().is_empty();
        // Rows that an OPTIMIZE has dropped cannot be told from those that a DELETE after it deletes.
        if is_settled
            && outside_engine::rewrite(
                &self.world,
                if kind < 3 { "OPTIMIZE" } else { "DELETE" },
                edit,
            )
            .await
        {
            self.deleted.extend(deleted);
            self.steps.push(format!("the outside engine's rewrite {kind}"));
            if kind != 5 && self.random.u8(..4) == 0 {
                outside_engine::vacuum(&self.world).await;
                self.may_lose = true;
                self.is_damaged = true;
                self.steps.push("its vacuum".to_owned());
            }
        }
    }

    async fn repair(&mut self) -> Verdict {
        let repair = async |accepts_loss| {
            let repaired = try_repair(&self.engine, accepts_loss, Some(ChangedRows::Undo)).await;
            repaired.map_err(|error| format!("the repair fails: {error}"))
        };
        let mut repaired = repair(false).await?;
        if !repaired.complete {
            repaired = repair(true).await?;
        }
        self.steps.push(format!("{repaired:?}"));
        self.is_damaged = false;
        // Expired ledgers are forgotten, so no repair can know that ids between them were never used.
        let table = self.world.table().await;
        let is_unused_and_expired = |span: &Span| {
            let mut sent = self.arrivals.range(span.range());
            span.to <= table.floor(span.partition)
                && sent.all(|(_, arrival)| arrival.partition != span.partition)
        };
        if !repaired.lost.iter().all(is_unused_and_expired) && !self.may_lose {
            return Err("a repair gives up entries of which there was a copy".to_owned());
        }
        self.lost.extend(repaired.lost);
        Ok(())
    }

    /// A consumer must get each message as it was sent, or wait at it while the topic is halted.
    async fn check_replay(&mut self) -> Verdict {
        for partition in topic(&self.engine).partitions() {
            let mut replayed = replay(&partition).await;
            if replayed.error.is_some() {
                wait(4).await;
                if cure(&self.engine).is_none() {
                    replayed = replay(&partition).await;
                }
            }
            if let Some(error) = replayed.error.as_ref().filter(|_| cure(&self.engine).is_none()) {
                return Err(format!("a consumer waits, and the topic is not halted: {error}"));
            }
            let found = messages_in(&replayed.entries);
            if let Some((id, _)) =
                found.iter().find(|(id, message)| self.sent.get(id) != Some(message))
            {
                return Err(format!("{id:?} has other bytes, or was never sent"));
            }
            let now = self.world.clock.now();
            let is_owed = |id: &&(Position, usize)| {
                let Arrival { partition: index, at } = self.arrivals[&id.0];
                index == partition.name().index
                    && id.0 < replayed.stopped_at
                    && !(self.has_retention && now.since(at) >= RETENTION)
                    && !self.deleted.contains(id)
                    && !self
                        .lost
                        .iter()
                        .any(|span| span.partition == index && span.range().contains(&id.0))
            };
            if let Some(id) = self.sent.keys().filter(is_owed).find(|id| !found.contains_key(id)) {
                return Err(format!("{id:?} is lost in silence"));
            }
        }
        Ok(())
    }
}

/// Returns how many proofs have failed.
fn play(seed: u64, flaw: Option<Flaw>) -> Result<u64, String> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(async {
        let mut run = Run::new(seed, flaw).await;
        let verdict = Box::pin(run.play(flaw.is_none())).await;
        verdict
            .map(|()| run.failed_proofs)
            .map_err(|failure| format!("{failure}, after:\n  {}", run.steps.join("\n  ")))
    })
}

#[test]
fn no_damage_loses_a_message_in_silence() {
    play_all(USUAL_SEEDS, |seed| play(seed, None).err());
}

/// Each of these meets a lost commit together with other damage, in a way that few seeds do.
#[test]
fn rare_pairs_of_damage_are_repaired() {
    for seed in [536, 594, 684, 1105, 1137, 2910, 3206, 4593, 4713, 6249, 6573, 9864] {
        play(seed, None).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
}

#[test]
fn a_flaw_in_the_parquet_writer_or_in_the_merge_is_caught() {
    for flaw in Flaw::ALL {
        let play = |seed| {
            play(seed, Some(flaw))
                .unwrap_or_else(|failure| panic!("{flaw:?}, seed {seed}: {failure}"))
        };
        assert!((0..4).map(play).sum::<u64>() > 0, "{flaw:?} passes");
    }
}
