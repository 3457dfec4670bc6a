use std::sync::Arc;

use lakebed_protocol::pb::command_ack::AckType;
use lakebed_protocol::pb::command_subscribe::{InitialPosition, SubType};
use lakebed_protocol::pb::{self, ServerError};
use lakebed_protocol::{PartitionName, Position, frame};
use lakebed_topics::{Acknowledgement, Consumer, Creation, Delivery, SeekTarget, Subscribe};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::outbound::Outbound;
use super::produce::UNASKED;
use super::refusal::Refusal;
use super::schemas::declared_schema;

pub(super) struct ConsumerSlot {
    consumer: Arc<Consumer>,
    seeks: mpsc::Sender<pb::CommandSeek>,
    pump: AbortOnDropHandle<()>,
}

impl Drop for ConsumerSlot {
    fn drop(&mut self) {
        // The pump must not see the close, and tell the client of it.
        self.pump.abort();
        self.consumer.close();
    }
}

pub(super) fn message_id(position: Position, partition: i32) -> pb::MessageIdData {
    pb::MessageIdData {
        ledger_id: position.ledger,
        entry_id: position.entry,
        partition: Some(partition),
        ..Default::default()
    }
}

/// Clients write -1 for "before the first", in fields that have no sign.
fn bound_of(id: &pb::MessageIdData) -> Position {
    match (id.ledger_id as i64, id.entry_id as i64) {
        (..0, _) => Position::START,
        (ledger, entry) => Position::new(ledger as u64, entry.max(0) as u64),
    }
}

fn ack_set_of(id: &pb::MessageIdData) -> Vec<u64> {
    id.ack_set.iter().map(|word| *word as u64).collect()
}

impl Connection {
    pub(super) async fn subscribe(&mut self, request: pb::CommandSubscribe) {
        let (request_id, consumer_id) = (request.request_id, request.consumer_id);
        // A client whose request timed out repeats it.
        if self.consumer(consumer_id).is_ok() {
            return self.out.answer_done(request_id, Ok(())).await;
        }
        // The pump of a consumer that a seek has closed may still owe that seek's answer.
        if let Some(mut closed) = self.consumers.remove(&consumer_id) {
            (&mut closed.pump).await.ok();
        }
        let opened = self.new_consumer(request).await.map(|consumer| {
            let (consumer, (seeks, seek_queue)) = (Arc::new(consumer), mpsc::channel(1));
            let pump = Pump { consumer: consumer.clone(), consumer_id, out: self.out.clone() };
            let pump = AbortOnDropHandle::new(tokio::spawn(pump.run(seek_queue)));
            self.consumers.insert(consumer_id, ConsumerSlot { consumer, seeks, pump });
        });
        self.out.answer_done(request_id, opened).await;
    }

    async fn new_consumer(&self, request: pb::CommandSubscribe) -> Result<Consumer, Refusal> {
        self.check_room()?;
        if request.sub_type != SubType::Exclusive as i32 {
            return Err(Refusal::not_offered("subscriptions other than Exclusive"));
        }
        let name: PartitionName = request.topic.parse()?;
        let topic = self
            .engine
            .topic_of(
                &name,
                if request.force_topic_creation() { Creation::IfMissing } else { Creation::Never },
            )
            .await?;
        let partition = topic.partition(name.index)?;
        let start = self.start_of(&request);
        let is_durable = request.durable();
        if let Some(schema) = declared_schema(request.schema)? {
            topic.admit_consumer(schema).await?;
        }
        let subscribe = Subscribe {
            subscription: request.subscription,
            is_durable,
            start,
            consumer_name: request.consumer_name.unwrap_or_default(),
            address: self.peer.to_string(),
            epoch: request.consumer_epoch,
        };
        Ok(partition.subscribe(subscribe).await?)
    }

    /// Delivery begins with the named entry. It is the client that drops it, if it is not wanted.
    fn start_of(&self, request: &pb::CommandSubscribe) -> SeekTarget {
        let named = request
            .start_message_id
            .as_ref()
            .map(bound_of)
            .filter(|start| start.ledger < Position::END.ledger);
        let initial = if request.initial_position() == InitialPosition::Earliest {
            Position::START
        } else {
            Position::END
        };
        match request.start_message_rollback_duration_sec() {
            _ if request.durable() => SeekTarget::Position(initial),
            0 => SeekTarget::Position(named.unwrap_or(initial)),
            seconds => SeekTarget::PublishTime(
                self.engine.platform().clock.now().0.saturating_sub(seconds.saturating_mul(1000)),
            ),
        }
    }

    fn consumer(&self, id: u64) -> Result<&ConsumerSlot, Refusal> {
        let slot = self.consumers.get(&id).filter(|slot| slot.consumer.is_open());
        slot.ok_or_else(|| {
            Refusal::new(ServerError::ConsumerNotFound, "the consumer is not connected")
        })
    }

    pub(super) fn flow(&self, request: pb::CommandFlow) {
        if let Ok(slot) = self.consumer(request.consumer_id) {
            slot.consumer.add_permits(request.message_permits);
        }
    }

    pub(super) fn redeliver(&self, request: pb::CommandRedeliverUnacknowledgedMessages) {
        if let Ok(slot) = self.consumer(request.consumer_id) {
            slot.consumer.redeliver(request.consumer_epoch);
        }
    }

    pub(super) async fn acknowledge(&self, request: pb::CommandAck) {
        let acknowledgement = |id: &pb::MessageIdData| Acknowledgement {
            position: Position::new(id.ledger_id, id.entry_id),
            unacknowledged: ack_set_of(id),
            is_cumulative: request.ack_type() == AckType::Cumulative,
        };
        let done = match request.txnid_most_bits.or(request.txnid_least_bits) {
            Some(_) => Err(Refusal::not_offered("transactions")),
            None => self.consumer(request.consumer_id).map(|slot| {
                slot.consumer.acknowledge(request.message_id.iter().map(acknowledgement))
            }),
        };
        if request.request_id.is_some() {
            let (error, message) = done.err().map(Refusal::fields).unwrap_or_default();
            let pb::CommandAck { consumer_id, request_id, .. } = request;
            self.out
                .send(pb::CommandAckResponse {
                    consumer_id,
                    request_id,
                    error,
                    message,
                    ..Default::default()
                })
                .await;
        }
    }

    /// The pump seeks, because a search of the cold tier must not hold up the connection.
    pub(super) async fn seek(&self, request: pb::CommandSeek) {
        let request_id = request.request_id;
        let busy =
            |_| Refusal::new(ServerError::NotAllowedError, "the consumer is already seeking");
        if let Err(refusal) = self
            .consumer(request.consumer_id)
            .and_then(|slot| slot.seeks.try_send(request).map_err(busy))
        {
            self.out.send(refusal.answer(request_id)).await;
        }
    }

    pub(super) async fn last_message_id(&self, request: pb::CommandGetLastMessageId) {
        let answer = self.consumer(request.consumer_id).map(|ConsumerSlot { consumer, .. }| {
            let id = |position: Option<Position>| {
                message_id(
                    position.unwrap_or(Position::new(u64::MAX, u64::MAX)),
                    consumer.partition().name().index,
                )
            };
            let last = consumer.partition().last_message();
            let batch_index =
                Some(last.and_then(|last| last.index_in_batch).map_or(-1, |index| index as i32));
            pb::CommandGetLastMessageIdResponse {
                request_id: request.request_id,
                last_message_id: pb::MessageIdData {
                    batch_index,
                    ..id(last.map(|last| last.position))
                },
                consumer_mark_delete_position: Some(id(consumer.last_acknowledged())),
            }
        });
        self.out.answer(request.request_id, answer).await;
    }

    pub(super) async fn unsubscribe(&mut self, request: pb::CommandUnsubscribe) {
        let done =
            async { Ok(self.consumer(request.consumer_id)?.consumer.delete_subscription().await?) }
                .await;
        if done.is_ok() {
            self.consumers.remove(&request.consumer_id);
        }
        self.out.answer_done(request.request_id, done).await;
    }

    pub(super) async fn close_consumer(&mut self, request: pb::CommandCloseConsumer) {
        self.consumers.remove(&request.consumer_id);
        self.out.answer_done(request.request_id, Ok(())).await;
    }
}

/// Sends one consumer its messages, and at last the word that it is closed.
struct Pump {
    consumer: Arc<Consumer>,
    consumer_id: u64,
    out: Outbound,
}

impl Pump {
    async fn run(self, mut seeks: mpsc::Receiver<pb::CommandSeek>) {
        let close = pb::CommandCloseConsumer {
            consumer_id: self.consumer_id,
            request_id: UNASKED,
            ..Default::default()
        };
        loop {
            tokio::select! {
                biased;
                Some(seek) = seeks.recv() => {
                    let done = self.seek(&seek).await;
                    if !self.consumer.is_open() {
                        self.out.send(close).await;
                        return self.out.answer_done(seek.request_id, done).await;
                    }
                    self.out.answer_done(seek.request_id, done).await;
                }
                deliveries = self.consumer.receive() => match deliveries {
                    Some(deliveries) => self.out.send_frames(self.frames(deliveries)).await,
                    None => return self.out.send(close).await,
                },
            }
        }
    }

    async fn seek(&self, request: &pb::CommandSeek) -> Result<(), Refusal> {
        let (target, unacknowledged) = match (&request.message_id, request.message_publish_time) {
            (Some(id), _) => (SeekTarget::Position(bound_of(id)), ack_set_of(id)),
            (None, Some(millis)) => (SeekTarget::PublishTime(millis), Vec::new()),
            (None, None) => {
                return Err(Refusal::new(
                    ServerError::NotAllowedError,
                    "a seek needs an id or a time",
                ));
            }
        };
        Ok(self.consumer.seek(target, &unacknowledged).await?)
    }

    fn frames(&self, deliveries: Vec<Delivery>) -> Vec<u8> {
        let mut frames = Vec::with_capacity(
            deliveries.iter().map(|delivery| 64 + delivery.entry.bytes.len()).sum(),
        );
        for Delivery { entry, epoch } in deliveries {
            let message = pb::CommandMessage {
                consumer_id: self.consumer_id,
                message_id: message_id(entry.position, self.consumer.partition().name().index),
                redelivery_count: None,
                ack_set: entry.remaining.iter().map(|word| *word as i64).collect(),
                consumer_epoch: epoch,
            };
            frame::encode(&mut frames, &message, &entry.bytes);
        }
        frames
    }
}
