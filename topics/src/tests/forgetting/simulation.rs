//! Requests among producers, compactions, merges and crashes. `SEEDS=0..500` runs more than the usual.

use std::time::Duration;

use lakebed_protocol::Compression;
use tokio::time::{sleep, timeout};

use super::*;
use crate::tests::simulation::play_all;
use crate::{Partition, SeekTarget, Subscribe};

const PARTITIONS: usize = 2;
const STEPS: usize = 24;
const PATIENCE: Duration = Duration::from_secs(200);

struct Run {
    world: World,
    engine: Arc<Engine>,
    random: fastrand::Rng,
    /// What each partition must give.
    expected: [Vec<Seen>; PARTITIONS],
    /// The persons before this one are forgotten. It and the next four send.
    next_to_forget: usize,
    sent: usize,
}

impl Run {
    async fn start(seed: u64) -> Self {
        let (mut world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        world.settings.rollover.max_entries = random.u64(3..20);
        world.storage.entry_log_bytes = random.u64(2000..20_000);
        world.storage.journal_file_bytes = random.u64(1000..90_000);
        let policies = &mut world.settings.policies;
        policies.deletion_lag_millis = random.choice([0, 25_000, 1 << 40]);
        policies.current_interval_millis = Some(INTERVAL.as_millis() as u64);
        policies.current_table =
            random.choice([CurrentMode::Off, CurrentMode::Vectors, CurrentMode::Rewrite]);
        let engine = Arc::new(world.start().await);
        engine.create_topic("t".parse().unwrap(), PARTITIONS as u32).await.unwrap();
        Self { world, engine, random, expected: Default::default(), next_to_forget: 0, sent: 0 }
    }

    async fn play(mut self) -> Result<(), String> {
        for _ in 0..STEPS {
            let index = self.random.usize(..PARTITIONS);
            match self.random.u8(..12) {
                0..4 => self.produce(index).await,
                4 => drop(topic(&self.engine).partitions()[index].request_compaction()),
                5 | 6 => self = self.forget_next().await?,
                7..10 => {
                    self.arm_a_power_cut();
                    sleep(Duration::from_millis(self.random.u64(..30_000))).await;
                    self = self.restarted().await;
                    self.check_what_is_served().await?;
                }
                _ => sleep(Duration::from_millis(self.random.u64(..20_000))).await,
            }
        }
        completion(&self.engine).await?;
        self.check_files()?;
        self = self.restarted().await;
        self.check_files()?;
        self.check_what_is_served().await?;

        wait(2).await;
        let verified = verify(&self.world).await.map_err(|error| error.to_string())?;
        assert_eq!(verified.messages as usize, self.expected.concat().len());
        self.world.crash(self.random.u64(..));
        self.engine = self.world.restore().await.into();
        self.check_what_is_served().await
    }

    async fn produce(&mut self, index: usize) {
        let mut entries = Vec::new();
        for _ in 0..self.random.u8(1..10) {
            let mut messages = Vec::new();
            for _ in 0..self.random.u8(1..5) {
                self.sent += 1;
                messages.push(message_of(self.next_to_forget + self.random.usize(..5), self.sent));
            }
            let codec = self.random.choice([None, None, Some(Compression::Zstd)]).flatten();
            entries.push(match &messages[..] {
                [(Some(key), value)] => {
                    entry(&keyed(key, self.world.clock.now()), value.as_bytes())
                }
                _ => batch_of(&self.world, &messages, codec),
            });
        }
        let sent = send_to(&topic(&self.engine).partitions()[index], entries).await;
        self.expected[index].extend(messages_of(&sent));
    }

    /// The first attempt may meet a crash. The operator then asks again, or finds it in the status.
    async fn forget_next(mut self) -> Result<Self, String> {
        let person = self.next_to_forget;
        let mut is_taken = false;
        if self.random.bool() {
            self.arm_a_power_cut();
            is_taken = matches!(timeout(PATIENCE, forget(&self.engine, person)).await, Ok(Ok(_)));
            self = self.restarted().await;
        }
        if !is_taken {
            let selection = match self.random.bool() {
                true => Selection::Keys(vec![mark(person)]),
                false => Selection::Where(format!("__key = '{}'", mark(person))),
            };
            ask(&self.engine, selection, false).await.map_err(|error| error.to_string())?;
        }
        self.expected = self.expected.map(|messages| without(person, &messages));
        self.next_to_forget += 1;
        self.check_what_is_served().await?;
        Ok(self)
    }

    fn arm_a_power_cut(&mut self) {
        let disk = if self.random.bool() { &self.world.disk } else { &self.world.lake_disk };
        disk.cut_power_after(self.random.u64(..200) >> self.random.u8(..4));
    }

    async fn restarted(mut self) -> Self {
        self.world.crash(self.random.u64(..));
        drop(self.engine);
        self.engine = self.world.start().await.into();
        self
    }

    async fn check_what_is_served(&self) -> Result<(), String> {
        for (partition, expected) in topic(&self.engine).partitions().iter().zip(&self.expected) {
            for reads_compacted in [false, true] {
                let served = read_as_a_client(partition, reads_compacted).await?;
                let is_right = match reads_compacted {
                    false => served == *expected,
                    true => {
                        let is_last = |(id, key, _): &&Seen| {
                            expected.iter().all(|(later, other, _)| later <= id || other != key)
                        };
                        served.iter().all(|message| expected.contains(message))
                            && expected.iter().filter(is_last).all(|last| served.contains(last))
                    }
                };
                if !is_right {
                    return Err(format!(
                        "compacted: {reads_compacted}, {served:?} for {expected:?}"
                    ));
                }
            }
        }
        let sql = Sql::new(self.engine.tables(), 64 << 20).unwrap();
        let pages = sql.query("SELECT count(*) AS n FROM t".into(), None, Format::Json);
        let answer = pages.try_collect::<Vec<_>>().await.map_err(|error| error.to_string())?;
        let answer: serde_json::Value = serde_json::from_slice(&answer.concat()).unwrap();
        assert_eq!(answer["n"], self.expected.concat().len());
        Ok(())
    }

    fn check_files(&self) -> Result<(), String> {
        let holding = |person| files_with(&self.world, &mark(person));
        match Vec::from_iter((0..self.next_to_forget).flat_map(holding)) {
            none if none.is_empty() => Ok(()),
            files => Err(format!("traces are left in {files:?}")),
        }
    }
}

/// Work that a restart takes up again may withhold more of the warm copy, which disconnects readers
/// once. A client then connects again.
async fn read_as_a_client(
    partition: &Arc<Partition>,
    reads_compacted: bool,
) -> Result<Vec<Seen>, String> {
    let mut entries = Vec::<StoredEntry>::new();
    for _ in 0..2 {
        let next = entries.last().map(|last| last.position.next());
        let reader = partition.subscribe(Subscribe {
            subscription: "reader".into(),
            is_durable: false,
            start: SeekTarget::Position(next.unwrap_or_default()),
            consumer: ConsumerOptions { reads_compacted, ..Default::default() },
        });
        let reader = reader.await.unwrap();
        entries.extend(receive(&reader, u32::MAX).await);
        if timeout(Duration::ZERO, reader.receive()).await.is_err() {
            return Ok(messages_of(&entries));
        }
    }
    Err("a reader is disconnected again and again".to_owned())
}

#[test]
fn no_crash_leaves_a_trace_or_loses_another_message() {
    play_all(0..12, |seed| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async { Box::pin(Run::start(seed).await.play()).await.err() })
    });
}
