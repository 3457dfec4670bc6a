//! The routes that find or show one entry.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use lakebed_platform::Timestamp;
use lakebed_protocol::batch::{self, Slot};
use lakebed_protocol::entry::{Entry, Metadata, StoredEntry};
use lakebed_protocol::{MAX_INFLATED_BYTES, Malformed, Position, pb};
use lakebed_topics::stats::date_time;
use lakebed_topics::{Engine, Error, Partition};
use prost::Message;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Access::{Consume, ManageSubscription};
use super::paths::{Details, PartitionPath};
use super::routes::Routes;
use super::topics::{partition, single_partition};
use super::{Answer, EngineState, Failure};

/// An entry as Pulsar's admin API shows it: the metadata in headers, and the payload uncompressed.
struct ShownEntry {
    headers: HeaderMap,
    payload: Vec<u8>,
}

impl IntoResponse for ShownEntry {
    fn into_response(self) -> Response {
        (self.headers, self.payload).into_response()
    }
}

pub(super) fn routes() -> Routes<Arc<Engine>> {
    Routes::new()
        .route("/lastMessageId", Consume.to_read(), get(last_id))
        .route("/messageid/{number}", Consume.to_read(), get(id_at_time))
        .route("/ledger/{ledger}/entry/{number}", Consume.to_read(), get(by_id))
        .route("/examinemessage", Consume.to_read(), get(examine))
        .route("/subscription/{name}/position/{number}", ManageSubscription, get(peek))
}

fn id_body(position: Option<Position>, partition: &Partition) -> Value {
    let ledger = position.map_or(-1, |position| position.ledger as i64);
    let entry = position.map_or(-1, |position| position.entry as i64);
    json!({"ledgerId": ledger, "entryId": entry, "partitionIndex": partition.name().index})
}

async fn last_id(engine: EngineState, PartitionPath(name): PartitionPath) -> Answer<Json<Value>> {
    let partition = partition(&engine, &name)?;
    let last = partition.last_message().await?;
    let mut body = id_body(last.map(|last| last.position), &partition);
    if let Some(index) = last.and_then(|last| last.index_in_batch) {
        body["batchIndex"] = json!(index);
    }
    Ok(Json(body))
}

async fn id_at_time(
    engine: EngineState,
    PartitionPath(name): PartitionPath,
    details: Details,
) -> Answer<Json<Value>> {
    let partition = partition(&engine, &name)?;
    Ok(Json(id_body(
        Some(partition.first_published_at(details.number.max(0) as u64).await?),
        &partition,
    )))
}

async fn by_id(
    engine: EngineState,
    PartitionPath(name): PartitionPath,
    details: Details,
    request: HeaderMap,
) -> Answer<ShownEntry> {
    let position = details.number.try_into().ok().map(|entry| Position::new(details.ledger, entry));
    show(&*partition(&engine, &name)?, position, &request).await
}

/// The first unacknowledged entry has the number 1.
async fn peek(
    engine: EngineState,
    PartitionPath(name): PartitionPath,
    details: Details,
    request: HeaderMap,
) -> Answer<ShownEntry> {
    let partition = partition(&engine, &name)?;
    let position =
        partition.unacknowledged_after(&details.name, details.number.max(1) as u64 - 1)?;
    show(&partition, position, &request).await
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Examined {
    initial_position: End,
    /// The entry at that end has the number 1.
    message_position: i64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum End {
    Earliest,
    #[default]
    Latest,
}

async fn examine(
    engine: EngineState,
    PartitionPath(name): PartitionPath,
    examined: Result<Query<Examined>, QueryRejection>,
    request: HeaderMap,
) -> Answer<ShownEntry> {
    let Query(Examined { initial_position, message_position }) = examined?;
    let partition = single_partition(&engine, &name)?;
    if partition.position_from_end(0).is_none() {
        let reason = format!("{name} has no messages");
        return Err(Failure::new(StatusCode::PRECONDITION_FAILED, reason));
    }
    let others = message_position.max(1) as u64 - 1;
    let position = match initial_position {
        End::Earliest => partition.position_from_start(others),
        End::Latest => partition.position_from_end(others),
    };
    show(&partition, position, &request).await
}

async fn show(
    partition: &Partition,
    position: Option<Position>,
    request: &HeaderMap,
) -> Answer<ShownEntry> {
    let missing = || Failure::new(StatusCode::NOT_FOUND, "there is no such message");
    let entry = partition.entry(position.ok_or_else(missing)?).await?.ok_or_else(missing)?;
    let is_java = request
        .get(header::USER_AGENT)
        .is_some_and(|agent| agent.as_bytes().starts_with(b"Pulsar-Java"));
    Ok(render(&entry, is_java).map_err(Error::from)?)
}

/// Text that a header cannot hold is left out of the headers. Java's client would then lack it, and
/// it does not find properties under a lower-case header name either. So for that client, a message
/// with such text or with properties is put in a batch of one, whose payload carries them.
fn render(stored: &StoredEntry, is_java: bool) -> Result<ShownEntry, Malformed> {
    let entry = Entry::parse(&stored.bytes)?;
    let parsed = Metadata::parse(entry.metadata)?;
    let metadata = pb::MessageMetadata::decode(entry.metadata).map_err(Malformed::new)?;
    let is_whole = !parsed.is_encrypted && !parsed.is_chunk();
    let mut payload = if is_whole {
        parsed.inflate(entry.payload, MAX_INFLATED_BYTES)?.into_owned()
    } else {
        entry.payload.to_vec()
    };
    let is_plain = |text: &String| text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let mut batch_size = parsed.batch_size;
    if is_java
        && is_whole
        && batch_size.is_none()
        && !(metadata.properties.is_empty() && metadata.partition_key.iter().all(is_plain))
    {
        payload = as_batch(&metadata, &payload);
        batch_size = Some(1);
    } else if is_whole && !stored.mask().is_all() {
        let slots = batch::split(&payload, parsed.message_count() as i32)?;
        let mut left = Vec::new();
        batch_size = Some(batch::write_without_gaps(&slots, &stored.mask(), &mut left) as i32);
        payload = left;
    }
    let properties: BTreeMap<_, _> =
        metadata.properties.iter().map(|pair| (&pair.key, &pair.value)).collect();
    let values = [
        ("x-pulsar-message-id", Some(stored.position.to_string())),
        ("x-pulsar-property", Some(in_ascii(&json!(properties).to_string()))),
        ("x-pulsar-publish-time", Some(date_time(Timestamp(metadata.publish_time)))),
        ("x-pulsar-event-time", metadata.event_time.map(|time| date_time(Timestamp(time)))),
        ("x-pulsar-producer-name", Some(metadata.producer_name.clone())),
        ("x-pulsar-sequence-id", Some((metadata.sequence_id as i64).to_string())),
        ("x-pulsar-partition-key", metadata.partition_key.clone()),
        ("x-pulsar-partition-key-b64-encoded", Some(parsed.is_key_base64.to_string())),
        ("x-pulsar-null-value", parsed.is_null.then(|| true.to_string())),
        ("x-pulsar-num-batch-message", batch_size.map(|size| size.to_string())),
        ("x-pulsar-is-encrypted", Some(parsed.is_encrypted.to_string())),
        ("x-content-type-options", Some("nosniff".to_owned())),
    ];
    let header = |(name, value): (_, Option<String>)| {
        Some((HeaderName::from_static(name), HeaderValue::try_from(value.filter(is_plain)?).ok()?))
    };
    Ok(ShownEntry { headers: values.into_iter().filter_map(header).collect(), payload })
}

fn as_batch(metadata: &pb::MessageMetadata, payload: &[u8]) -> Vec<u8> {
    let own = pb::SingleMessageMetadata {
        properties: metadata.properties.clone(),
        partition_key: metadata.partition_key.clone(),
        partition_key_b64_encoded: metadata.partition_key_b64_encoded,
        payload_size: payload.len() as i32,
        event_time: metadata.event_time,
        sequence_id: Some(metadata.sequence_id),
        null_value: metadata.null_value,
        ..Default::default()
    };
    let mut batch = Vec::new();
    Slot { metadata: &own.encode_to_vec(), payload }.write(&mut batch);
    batch
}

/// Escapes every character of `json` that is not ASCII, so that a header can hold it.
fn in_ascii(json: &str) -> String {
    json.encode_utf16()
        .map(|unit| {
            if unit < 0x7f { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") }
        })
        .collect()
}
