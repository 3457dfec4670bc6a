use fastrand::Rng;
use lakebed_protocol::entry::{Entry, Metadata};
use lakebed_protocol::{Compression, MAX_MESSAGE_BYTES, batch, pb};
use prost::Message as _;

use super::router::Routing;
use super::*;

#[test]
fn the_defaults_keep_their_rules() {
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let (size, partitions) = (24 + (1 << random.u8(..22)), 1 << random.u8(..12));
        let tuning = TuningFlags::default().resolve(size, partitions, MAX_MESSAGE_BYTES);
        assert!((1000..=2000).contains(&tuning.max_pending), "{tuning:?}");
        assert_eq!(tuning.memory, (tuning.max_pending * partitions * size).min(1 << 40));
        assert_eq!(tuning.batch_size, (tuning.memory / partitions / 2).min(1 << 20));
        assert_eq!(tuning.batch_messages, tuning.max_pending / 2);
        assert!((1..=100).contains(&tuning.batch_delay_millis), "{tuning:?}");
    }
}

#[test]
fn a_key_goes_where_java_sends_it() {
    let router = RoutingFlags::default().router(1000, true, 0).unwrap();
    // The hashes are 99162322, -2147483648, and for a surrogate pair 1772899.
    let found = ["hello", "polygenelubricants", "😀"].map(|key| router.partition_for(Some(key)));
    assert_eq!(found, [322, 0, 899]);
}

#[test]
fn round_robin_moves_on_when_its_own_batch_ends() {
    for (routing, expected) in [(Routing::RoundRobin, [2, 2, 0]), (Routing::Single, [2, 2, 2])] {
        let mut router =
            RoutingFlags { routing: Some(routing), partition: None }.router(3, true, 5).unwrap();
        let found = [0, 1, 2].map(|ended| {
            router.note_batch_end(ended);
            router.partition_for(Some("key"))
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn an_entry_holds_its_messages_within_their_allowance() {
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let properties =
            vec![
                pb::KeyValue { key: "k".into(), value: "v".repeat(random.usize(..200)) };
                random.usize(..3)
            ];
        let (count, codec) =
            (random.usize(2..9), random.choice(Compression::ALL).filter(|_| random.bool()));
        let message = |_| Message {
            key: random.bool().then(|| "é".repeat(random.usize(..99))),
            payload: vec![7; random.usize(..300)],
        };
        let messages: Vec<_> = (0..count).map(message).collect();
        let shared = pb::MessageMetadata {
            sequence_id: 1 << 40,
            properties: properties.clone(),
            ..Default::default()
        };
        let bytes = entries::encode(shared, messages.clone(), codec).unwrap();

        let (entry, metadata) =
            (Entry::parse(&bytes).unwrap(), Metadata::of_entry(&bytes).unwrap());
        let payload = metadata.inflate(entry.payload, MAX_MESSAGE_BYTES).unwrap();
        assert!(
            payload.len()
                <= messages.iter().map(|one| one.size() + entries::overhead(&properties)).sum()
        );
        let slots = batch::split(&payload, metadata.batch_size.unwrap()).unwrap();
        let unpack = |(slot, sequence_id): (&batch::Slot, u64)| {
            let inner = pb::SingleMessageMetadata::decode(slot.metadata).unwrap();
            assert_eq!((inner.sequence_id, &inner.properties), (Some(sequence_id), &properties));
            Message { key: inner.partition_key, payload: slot.payload.to_vec() }
        };
        assert_eq!(
            slots.iter().zip(1 << 40..).map(unpack).collect::<Vec<_>>(),
            messages,
            "seed {seed}"
        );
    }
}
