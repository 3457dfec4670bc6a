//! Work waits for memory, and what cannot fit says so.

use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use lakebed_formatter::Columns;
use lakebed_platform::{MemoryUse, Platform};
use lakebed_protocol::{Compression, Schema, SchemaType, pb};
use lakebed_reader::{ColdCache, TableReader};
use tokio::time::{sleep, timeout};

use super::world::*;

fn inflating_to(bytes: usize) -> Bytes {
    let metadata = pb::MessageMetadata {
        producer_name: "p".into(),
        compression: Some(Compression::Zstd as i32),
        uncompressed_size: Some(bytes as u32),
        ..Default::default()
    };
    entry(&metadata, &Compression::Zstd.compress(&vec![7; bytes]).unwrap())
}

fn random_entry(bytes: usize) -> Bytes {
    let mut payload = vec![0; bytes];
    fastrand::Rng::with_seed(0).fill(&mut payload);
    entry(&pb::MessageMetadata { producer_name: "p".into(), ..Default::default() }, &payload)
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_cannot_be_inflated_in_the_memory_says_so_and_still_replays() {
    let world = World::new();
    let engine = world.start().await;
    let sent = send_to(&partition(&engine).await, [inflating_to(7 << 20)]).await;
    make_cold(&engine).await;
    assert!(world.column("__error").await[0].contains("--memory"));
    assert_eq!(read_all(&engine).await, sent);
}

#[tokio::test(start_paused = true)]
async fn a_payload_of_more_values_than_the_memory_holds_is_kept_as_it_came() {
    const VALUES: u64 = 3_000_000;
    let world = World::new();
    let engine = world.start().await;
    let schema = Schema::new(SchemaType::Avro, r#"{"type":"array","items":"long"}"#);
    engine.upload_schema(&"t".parse().unwrap(), schema).await.unwrap();
    let mut payload = Vec::new();
    lakebed_protocol::wire::put_varint(&mut payload, 2 * VALUES);
    payload.extend((0..=VALUES).map(|index| if index < VALUES { 2 } else { 0 }));
    let entries = [entry(&keyed("k", Default::default()), &payload)];
    let sent = send_to(&partition(&engine).await, entries).await;
    make_cold(&engine).await;
    assert!(world.column("__error").await[0].contains("more values than --memory allows"));
    assert!(read_all(&engine).await == sent);
}

#[tokio::test(start_paused = true)]
async fn a_cold_read_that_waits_for_the_store_holds_no_workspace() {
    let mut world = World::new();
    let engine = world.start().await;
    send_to(&partition(&engine).await, [random_entry(2 << 20)]).await;
    make_cold(&engine).await;
    let engine = world.restart(engine).await;
    wait(1).await;
    world.meter.delay_requests_by(Duration::from_secs(2));
    let workspace = engine.platform().memory.workspace();
    let consumer = subscribe(&engine, "s").await;
    consumer.add_permits(1);
    let mut looks = 0;
    sleep(Duration::from_millis(500)).await;
    while consumer.receive().now_or_never().is_none() {
        assert!(workspace.reserve(usize::MAX).now_or_never().is_some());
        looks += 1;
        sleep(Duration::from_secs(1)).await;
    }
    assert!(looks > 4);
}

#[tokio::test(start_paused = true)]
async fn three_checks_run_at_once_even_of_a_file_that_is_larger_than_the_workspace() {
    let world = World::new();
    let engine = world.start().await;
    send_to(&partition(&engine).await, [random_entry(2 << 20)]).await;
    make_cold(&engine).await;

    let folder = world.lake().newest_table(&"t".parse().unwrap()).await.unwrap().unwrap();
    let platform = Platform::simulated(Default::default(), world.clock.clone(), 16 << 20);
    let reader = TableReader::new(folder.open().await.unwrap().into(), ColdCache::new(platform));
    let table = world.table().await;
    let columns = Columns::from_text(table.columns()).unwrap();
    let file = table.files().next().unwrap();
    let begin = || timeout(Duration::from_secs(1), reader.checked_rows_of(&table, file, &columns));
    let checks = [begin().await, begin().await, begin().await, begin().await];
    assert_eq!(
        checks.each_ref().map(|check| matches!(check, Ok(Ok(_)))),
        [true, true, true, false]
    );
}

#[tokio::test(start_paused = true)]
async fn a_row_that_cannot_be_read_in_the_memory_names_the_flag_and_holds_up_no_earlier_one() {
    let mut world = World::new();
    world.memory = 256 << 20;
    let engine = world.start().await;
    let sent = send_to(&partition(&engine).await, [message(0), inflating_to(20 << 20)]).await;
    make_cold(&engine).await;

    world.memory = 32 << 20;
    let engine = world.restart(engine).await;
    let consumer = subscribe(&engine, "s").await;
    assert_eq!(receive(&consumer, 10).await, sent[..1]);
    assert!(topic(&engine).overview().await.problems[0].contains("--memory allows"));

    world.memory = 256 << 20;
    assert_eq!(read_all(&world.restart(engine).await).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn consumers_of_large_entries_take_turns_and_those_of_small_ones_do_not_wait() {
    let engine = World::new().start().await;
    let large =
        engine.create_topic("large".parse().unwrap(), 0).await.unwrap().partitions().remove(0);
    send_to(&large, [random_entry(1_000_000)]).await;
    let small = send_to(&partition(&engine).await, vec![random_entry(100_000); 20]).await;
    let mut consumers = Vec::new();
    for number in 0..5 {
        consumers.push(subscribe_to(&large, &number.to_string(), false).await.unwrap());
        consumers[number].add_permits(1);
    }
    while !consumers.is_empty() {
        sleep(Duration::from_secs(1)).await;
        let served: Vec<_> =
            consumers.extract_if(.., |one| one.receive().now_or_never().is_some()).collect();
        assert_eq!((served.len(), read_all(&engine).await), (1, small.clone()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_backlog_leaves_containers_for_the_other_topics() {
    let mut world = World::new();
    world.memory = 64 << 20;
    let engine = world.start().await;
    send_to(&partition(&engine).await, std::iter::repeat_n(random_entry(100_000), 100)).await;
    world.meter.delay_requests_by(Duration::from_secs(1));
    let pool = engine.platform().memory.pool(MemoryUse::Containers);
    let mut least_free = pool.capacity();
    for _ in 0..60 {
        sleep(Duration::from_secs(1)).await;
        least_free = least_free.min(pool.free_bytes());
    }
    assert!((pool.capacity() / 4..pool.capacity() / 2).contains(&least_free));
}

#[tokio::test(start_paused = true)]
async fn a_wide_table_is_written_merged_and_replayed() {
    const FIELDS: usize = 300;
    let world = World::new();
    let engine = world.start().await;
    let field = |number| {
        let kind = [r#""long""#, r#""boolean""#, r#"{"type":"array","items":"long"}"#][number % 3];
        format!(r#"{{"name":"f{number}","type":{kind}}}"#)
    };
    let fields = (0..FIELDS).map(field).collect::<Vec<_>>().join(",");
    let inner = format!(r#"{{"type":"record","name":"I","fields":[{fields}]}}"#);
    let definition =
        format!(r#"{{"type":"record","name":"R","fields":[{{"name":"i","type":{inner}}}]}}"#);
    engine
        .upload_schema(&"t".parse().unwrap(), Schema::new(SchemaType::Avro, definition))
        .await
        .unwrap();
    let metadata = pb::MessageMetadata {
        schema_version: Some(vec![0; 8].into()),
        ..keyed("k", Default::default())
    };
    let record =
        |number: u8| entry(&metadata, &[number, number % 2, 2, number, 0].repeat(FIELDS / 3));

    let mut sent = Vec::new();
    for commit in 0..9 {
        sent.extend(
            send_to(&partition(&engine).await, (0..3).map(|row| record(commit * 3 + row))).await,
        );
        wait(1).await;
    }
    make_cold(&engine).await;
    assert!(world.table().await.file_count() < 9);
    assert!(world.column("__raw").await.iter().all(String::is_empty));
    assert_eq!(read_all(&engine).await, sent);
    let middle = partition(&engine).await.entry(sent[13].position).await.unwrap();
    assert_eq!(middle.as_ref(), Some(&sent[13]));
}
