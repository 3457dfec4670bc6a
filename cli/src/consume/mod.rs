//! `lakebed consume`: messages as JSON Lines.

mod decoder;
mod lines;
mod unpacker;

use std::io::IsTerminal;
use std::time::Duration;

use decoder::Decoder;
use lakebed_attached::{Client, Error, Reading, Start};
use lakebed_protocol::{PartitionName, Position, UNPARTITIONED};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use unpacker::Unpacker;

use crate::pulsar_client::{FIRST_PATIENCE, PulsarFlags, persist};
use crate::{Result, output};

/// How long a lost connection is tried again.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE_BEFORE_RECONNECTING: Duration = Duration::from_millis(100);
const QUEUED_PAGES: usize = 4;

#[derive(clap::Args)]
pub(crate) struct Consume {
    topic: PartitionName,
    /// earliest, latest, a time such as 2026-01-31T12:00:00Z, or a message's id [default: latest,
    /// or earliest with --no-follow or --compacted]
    #[arg(long, value_name = "WHERE", value_parser = origin)]
    from: Option<Origin>,
    /// Read the latest message of each key, as far as the topic is compacted
    #[arg(long)]
    compacted: bool,
    /// Wait for new messages, as it does unless told otherwise
    #[arg(long, short, overrides_with = "no_follow")]
    follow: bool,
    /// End at what is now the topic's last message
    #[arg(long)]
    no_follow: bool,
    /// End after this many messages
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
    #[command(flatten)]
    server: PulsarFlags,
}

#[derive(Clone, Copy)]
enum Origin {
    Start(Start),
    Id(Id),
}

/// As Pulsar writes it: `ledger:entry:partition`, and in a batch `:index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Id {
    position: Position,
    partition: i32,
    index_in_batch: i32,
}

fn origin(text: &str) -> Result<Origin> {
    let numbers = text.split(':').map(|part| part.parse().ok()).collect::<Option<Vec<i64>>>();
    let Some(&[ledger @ 0..=i64::MAX, entry @ 0..=i64::MAX, ref rest @ ..]) =
        numbers.as_deref().filter(|all| all.len() <= 4)
    else {
        let expected =
            "expected earliest, latest, a time such as 2026-01-31T12:00:00Z, or an id such as 12:3";
        return text.parse().map(Origin::Start).map_err(|_| expected.into());
    };
    let part = |index: usize| rest.get(index).map_or(Ok(-1), |number| i32::try_from(*number));
    let position = Position::new(ledger as u64, entry as u64);
    Ok(Origin::Id(Id { position, partition: part(0)?, index_in_batch: part(1)? }))
}

impl Consume {
    pub(crate) async fn run(self) -> Result<()> {
        let client = self.server.client()?;
        let mut partitions =
            match persist(FIRST_PATIENCE, || client.partitions(&self.topic, false)).await {
                Err(Error::NotFound(_)) => {
                    return Err(format!("there is no topic {}", self.topic).into());
                }
                partitions => partitions?,
            };
        let usual = if self.no_follow || self.compacted { Start::Earliest } else { Start::Latest };
        let (start, first) = match self.from.unwrap_or(Origin::Start(usual)) {
            Origin::Start(start) => (start, None),
            Origin::Id(id) => (Start::Earliest, Some(id)),
        };
        if let Some(id) = first.filter(|id| partitions.len() > 1 || id.partition != UNPARTITIONED) {
            partitions.retain(|partition| partition.index == id.partition);
            if partitions.is_empty() {
                return Err(format!(
                    "the id must name a partition of {}, as 12:3:0 does",
                    self.topic
                )
                .into());
            }
        }
        if self.from.is_none() && start == Start::Latest && std::io::stderr().is_terminal() {
            output::note("Waiting for new messages; --from earliest shows those that are there.");
        }

        let reading =
            Reading { start, first: first.map(|id| id.position), is_compacted: self.compacted };
        let ((pages, queue), mut readers) = (mpsc::channel(QUEUED_PAGES), JoinSet::new());
        for name in partitions {
            let (decoder, unpacker) =
                (Decoder::new(client.clone(), name.clone()), Unpacker::default());
            let (client, pages, follows) = (client.clone(), pages.clone(), !self.no_follow);
            readers.spawn(
                Partition { client, name, reading, first, follows, unpacker, decoder, pages }
                    .read(),
            );
        }
        drop(pages);
        tokio::select! {
            printed = print(queue, readers, self.limit.unwrap_or(usize::MAX)) => printed,
            () = output::pipe_closed() => Ok(()),
        }
    }
}

async fn print(
    mut pages: mpsc::Receiver<Vec<String>>,
    mut readers: JoinSet<Result<()>>,
    mut left: usize,
) -> Result<()> {
    while left > 0 {
        tokio::select! {
            biased;
            Some(mut lines) = pages.recv() => {
                lines.truncate(left);
                left -= lines.len();
                output::write(lines.concat().as_bytes())?;
            }
            Some(ended) = readers.join_next() => ended??,
            else => break,
        }
    }
    Ok(())
}

struct Partition {
    client: Client,
    name: PartitionName,
    reading: Reading,
    /// What lies before is not printed.
    first: Option<Id>,
    follows: bool,
    unpacker: Unpacker,
    decoder: Decoder,
    pages: mpsc::Sender<Vec<String>>,
}

impl Partition {
    async fn read(mut self) -> Result<()> {
        let mut reader = persist(PATIENCE, || self.client.reader(&self.name, self.reading)).await?;
        let last = reader.last().await?;
        let mut next = self.reading.first.unwrap_or(Position::START);
        let end = match last {
            _ if self.follows => Position::END,
            Some((last, is_passed)) if self.is_before(last, is_passed) => last.next(),
            _ => return Ok(()),
        };
        // Where a second connection begins, if the first brings nothing.
        let mut resumed = match (self.reading.start, last) {
            (Start::Latest, Some((last, _))) => {
                Reading { first: Some(last.next()), ..self.reading }
            }
            (Start::Latest, None) => Reading { start: Start::Earliest, ..self.reading },
            _ => self.reading,
        };
        while next < end {
            let Ok(mut entries) = reader.next().await else {
                tokio::time::sleep(PAUSE_BEFORE_RECONNECTING).await;
                reader = persist(PATIENCE, || self.client.reader(&self.name, resumed)).await?;
                continue;
            };
            let Some(newest) = entries.last().map(|entry| entry.position) else { continue };
            entries.retain(|entry| (next..end).contains(&entry.position));
            (next, resumed.first) = (next.max(newest.next()), Some(newest));
            let entries = entries.into_iter().filter_map(|entry| self.unpacker.unpack(entry));
            let lines = self.decoder.lines(entries.collect()).await?.into_iter();
            let is_wanted = |id: &Id| {
                self.first.is_none_or(|first| *id >= Id { partition: id.partition, ..first })
            };
            self.pages
                .send(lines.filter(|(id, _)| is_wanted(id)).map(|(_, line)| line).collect())
                .await?;
        }
        Ok(())
    }

    /// Whether it begins at or before the `last` entry. A compacted view may lie behind the cursor.
    fn is_before(&self, last: Position, is_passed: bool) -> bool {
        match (self.reading.first, self.reading.start) {
            (Some(first), _) => first <= last,
            (None, Start::Earliest) => true,
            (None, Start::Latest) => false,
            (None, Start::Time(_)) => !is_passed,
        }
    }
}
