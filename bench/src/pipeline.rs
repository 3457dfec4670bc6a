//! A whole engine's way from sends to the table and back: on more cores, and with more of everything.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use lakebed_policies::{Layout, Policies};
use lakebed_protocol::{NamespaceName, Schema, SchemaType};
use lakebed_topics::{Engine, Subscriber, Topic};

use crate::Result;
use crate::dataset::{BATCH, Dataset};
use crate::report::{ROUNDS, figure, heading, median};
use crate::rig::{self, Rig};

/// Ten times the work may take this much longer than ten times as long.
const TOLERANCE: f64 = 1.25;

#[derive(Clone, Copy)]
struct Size {
    batches: usize,
    topics: usize,
    partitions: u32,
    columns: usize,
}

async fn set_offload(engine: &Engine, bytes: i64) -> Result<()> {
    let change = |policies: &mut Policies| policies.offload_threshold_bytes = Some(bytes);
    Ok(engine.change_policies(&NamespaceName::public_default(), change).await?)
}

/// Prints how fast a backlog of flights is offloaded, on the cores that this process may use.
pub(crate) async fn offload(layout: Layout, partitions: u32) -> Result<()> {
    const TIMES: usize = 12;
    let dataset = Dataset::load("flights-avro")?;
    let mut samples = Vec::new();
    let entries: Vec<_> = dataset.entries(true).into_iter().map(|entry| entry.bytes).collect();
    for _ in 0..ROUNDS {
        let mut rig = Rig::new(Policies {
            commit_interval_millis: Some(50),
            has_upkeep: Some(false),
            layout: Some(layout),
            ..Policies::default()
        })?;
        let engine = rig.start().await?;
        set_offload(&engine, -2).await?;
        engine
            .upload_schema(&rig::topic_name(), dataset.schema.clone().ok_or("no schema")?)
            .await?;
        let topic = engine.create_topic(rig::topic_name(), partitions).await?;
        let each = entries.len() * TIMES / partitions as usize;
        for partition in topic.partitions() {
            rig::send(&partition, entries.iter().cycle().take(each).cloned()).await?;
        }
        engine.collect_garbage().await?;
        let began = Instant::now();
        set_offload(&engine, 0).await?;
        rig::offloaded(&topic).await?;
        samples.push((dataset.payloads.len() * TIMES) as f64 / began.elapsed().as_secs_f64());
        engine.shut_down().await?;
    }
    figure("messages a second", median(samples), .., "");
    Ok(())
}

pub(crate) async fn scaling() -> Result<()> {
    heading("Ten times the work: sent, offloaded, and replayed by a restored server");
    let usual = Size { batches: 100, topics: 1, partitions: 1, columns: 16 };
    let topics = Size { topics: 100, ..usual };
    let partitions = Size { partitions: 100, ..usual };
    // Two starts, a stop and the waits for a commit cost as much whatever the work.
    let mut idle = Vec::new();
    for _ in 0..ROUNDS {
        idle.push(round_trip(Size { batches: 1, ..usual }).await?);
    }
    let idle = median(idle);
    for (what, small, large) in [
        ("messages, to 3 million", Size { batches: 300, ..usual }, Size { batches: 3000, ..usual }),
        ("topics, to 1,000", topics, Size { batches: 1000, topics: 1000, ..usual }),
        ("partitions, to 1,000", partitions, Size { batches: 1000, partitions: 1000, ..usual }),
        ("columns, to 500", Size { columns: 50, ..usual }, Size { columns: 500, ..usual }),
    ] {
        let mut short = Vec::new();
        let mut long = Vec::new();
        for _ in 0..ROUNDS {
            short.push(round_trip(small).await?);
            long.push(round_trip(large).await?);
        }
        let short = median(short) - idle;
        let long = median(long) - idle;
        figure(what, long / short, ..=10.0 * TOLERANCE, &format!("{long:.2} s to {short:.2}"));
    }
    Ok(())
}

fn numbers(columns: usize) -> Dataset {
    let fields: Vec<_> =
        (0..columns).map(|index| format!(r#"{{"name":"f{index}","type":"long"}}"#)).collect();
    let definition = format!(r#"{{"type":"record","name":"R","fields":[{}]}}"#, fields.join(","));
    let mut random = fastrand::Rng::with_seed(1);
    // Each byte below 128 is a whole Avro number.
    let payloads = (0..BATCH).map(|_| (0..columns).map(|_| random.u8(..128)).collect::<Bytes>());
    Dataset {
        name: "numbers",
        schema: Some(Schema::new(SchemaType::Avro, definition)),
        payloads: payloads.collect(),
    }
}

async fn round_trip(size: Size) -> Result<f64> {
    let dataset = numbers(size.columns);
    let mut rig = Rig::new(Policies { commit_interval_millis: Some(100), ..Policies::default() })?;
    let entry = dataset.entries(true).remove(0).bytes;
    let each = size.batches / size.topics / size.partitions as usize;
    let began = Instant::now();
    let engine = rig.start().await?;
    let mut topics = Vec::<Arc<Topic>>::new();
    set_offload(&engine, -2).await?;
    for number in 0..size.topics {
        let name = format!("t{number}").parse()?;
        engine.upload_schema(&name, dataset.schema.clone().ok_or("no schema")?).await?;
        topics.push(engine.create_topic(name, size.partitions).await?);
    }
    for partition in topics.iter().flat_map(|topic| topic.partitions()) {
        rig::send(&partition, std::iter::repeat_n(entry.clone(), each)).await?;
    }
    set_offload(&engine, 0).await?;
    for topic in &topics {
        rig::offloaded(topic).await?;
    }
    engine.shut_down().await?;

    let restored = rig.start().await?;
    for partition in restored
        .topics_of(&NamespaceName::public_default())?
        .iter()
        .flat_map(|topic| topic.partitions())
    {
        let consumer = rig::subscribe(&partition, false).await?;
        let mut left = each;
        while left > 0 {
            left -= consumer.receive().await.ok_or("the consumer is closed")?.len();
        }
    }
    let seconds = began.elapsed().as_secs_f64();
    restored.shut_down().await.map(|()| Ok(seconds))?
}
