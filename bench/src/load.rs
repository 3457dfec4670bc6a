//! Clients that take little of the cores, so that a benchmark of latency measures the server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lakebed_client::{Access, Client, Credentials, Producer, Reading, Start};
use lakebed_platform::Platform;
use lakebed_protocol::entry::{Entry, Metadata};
use lakebed_protocol::pb;
use prost::Message;
use tokio::sync::Semaphore;

use crate::Result;
use crate::report::figure;
use crate::rig::MEMORY;

const PAYLOAD_BYTES: usize = 100;
/// At the highest rate, this many sends are under way, as with the Java client.
const IN_FLIGHT: usize = 1000;
/// At a set rate, the sends of this long a time are due together.
const TICK: Duration = Duration::from_micros(500);

fn client(url: &str) -> Result<Client> {
    let access = Access {
        service_url: url.parse()?,
        listener_name: None,
        ca_file: None,
        identity: None,
        credentials: Credentials::default(),
    };
    Ok(Client::new(&Platform::real(MEMORY), &access)?)
}

/// Sends unbatched messages of random bytes.
struct Sender {
    producer: Arc<Producer>,
    random: fastrand::Rng,
    metadata: pb::MessageMetadata,
    entry: Vec<u8>,
}

impl Sender {
    async fn open(url: &str, topic: &str) -> Result<Self> {
        let producer = client(url)?.producer(&topic.parse()?, "load", 0, None).await?;
        let metadata = pb::MessageMetadata {
            producer_name: "load".into(),
            publish_time: std::time::UNIX_EPOCH.elapsed()?.as_millis() as u64,
            uncompressed_size: Some(PAYLOAD_BYTES as u32),
            ..Default::default()
        };
        let random = fastrand::Rng::new();
        Ok(Self { producer: producer.into(), random, metadata, entry: Vec::new() })
    }

    async fn send(&mut self) {
        let mut payload = [0; PAYLOAD_BYTES];
        self.random.fill(&mut payload);
        self.entry.clear();
        Entry::write(&mut self.entry, &self.metadata.encode_to_vec(), &payload);
        self.producer.send(self.metadata.sequence_id, 1, &self.entry).await;
        self.metadata.sequence_id += 1;
    }
}

pub(crate) async fn highest_rate(url: &str, topic: &str, count: usize) -> Result<()> {
    let mut sender = Sender::open(url, topic).await?;
    let producer = sender.producer.clone();
    let places = Semaphore::new(IN_FLIGHT);
    let began = Instant::now();
    let sending = async {
        for _ in 0..count {
            places.acquire().await?.forget();
            sender.send().await;
        }
        Result::Ok(())
    };
    let hearing = async {
        let mut left = count;
        while left > 0 {
            let confirmed = producer.confirmed().await?;
            places.add_permits(confirmed);
            left -= confirmed;
        }
        Ok(())
    };
    tokio::try_join!(sending, hearing)?;
    figure("messages a second", count as f64 / began.elapsed().as_secs_f64(), .., "");
    Ok(())
}

/// Each wait counts from when its send was due, however late the server has let it go out.
pub(crate) async fn latency(url: &str, topic: &str, rate: f64, seconds: f64) -> Result<()> {
    let mut sender = Sender::open(url, topic).await?;
    let producer = sender.producer.clone();
    let per_tick = (rate * TICK.as_secs_f64()).ceil() as usize;
    let ticks = (seconds / TICK.as_secs_f64()) as usize;
    let began = Instant::now();
    let due = move |tick: usize| began + TICK * tick as u32;
    // Tokio's timers go by whole milliseconds, so a thread keeps the pace.
    let pacer = std::thread::spawn(move || {
        for tick in 0..ticks {
            std::thread::sleep(due(tick).saturating_duration_since(Instant::now()));
            (0..per_tick).for_each(|_| futures::executor::block_on(sender.send()));
        }
    });
    let mut waits = Vec::with_capacity(ticks * per_tick);
    while waits.len() < ticks * per_tick {
        let confirmed = waits.len()..waits.len() + producer.confirmed().await?;
        let now = Instant::now();
        waits.extend(confirmed.map(|message| now - due(message / per_tick)));
    }
    pacer.join().map_err(|_| "the thread that sends has failed")?;
    waits.sort();
    for percent in [50, 99] {
        let millis = waits[waits.len() * percent / 100].as_secs_f64() * 1000.0;
        figure(&format!("p{percent}, in ms"), millis, .., "");
    }
    Ok(())
}

pub(crate) async fn replay(url: &str, topic: &str, count: usize) -> Result<()> {
    let began = Instant::now();
    let reading = Reading { start: Start::Earliest, first: None, is_compacted: false };
    let mut reader = client(url)?.reader(&topic.parse()?, reading).await?;
    let mut read = 0;
    while read < count {
        for entry in reader.next().await? {
            read += Metadata::of_entry(&entry.bytes)?.message_count() as usize;
        }
    }
    figure("seconds", began.elapsed().as_secs_f64(), .., "");
    Ok(())
}
