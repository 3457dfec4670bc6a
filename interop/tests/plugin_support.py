import subprocess
import uuid
from collections import defaultdict

import pulsar

from interop.harness.broker import java_client
from interop.harness.messages import encoded, read_all, seen, send_all
from interop.harness.plugin import EXTRA
from interop.tests.support import avro_bytes, batching_producer, record

INTERCEPTORS = "org.apache.pulsar.common.intercept.Append"
SETTINGS = {
    "transactionCoordinatorEnabled": "true",
    # Threads that recover transactions at once take each other's snapshots from a shared reader.
    "numTransactionReplayThreadPoolSize": 1,
    "brokerEntryMetadataInterceptors": (
        f"{INTERCEPTORS}BrokerTimestampMetadataInterceptor,{INTERCEPTORS}IndexMetadataInterceptor"
    ),
    "exposingBrokerEntryMetadataToClientEnabled": "true",
    "maxMessageSize": 256 << 10,
    # With this, a failure of the wrong kind would skip a ledger.
    "autoSkipNonRecoverableData": "true",
    "dispatcherReadFailureBackoffInitialTimeInMs": 500,
    "dispatcherReadFailureBackoffMaxTimeInMs": 1000,
    f"{EXTRA}waitSeconds": 10,
    f"{EXTRA}timeoutSeconds": 4,
}
NUMBER = record(n="long")
TYPES = ("Exclusive", "Failover", "Shared", "KeyShared")


def send_numbers(client, topic, numbers, batch=0, **options):
    options["schema"] = encoded(NUMBER)
    if batch:
        producer = batching_producer(client, topic, batch, **options)
    else:
        producer = client.create_producer(topic, block_if_queue_full=True, **options)
    ids = send_all(producer, [avro_bytes(NUMBER, {"n": n}) for n in numbers])
    producer.close()
    return ids


def consume(client, topic, kind, count):
    consumer = client.subscribe(
        topic,
        uuid.uuid4().hex,
        getattr(pulsar.ConsumerType, kind),
        initial_position=pulsar.InitialPosition.Earliest,
    )
    messages = [seen(consumer.receive(30_000)) for _ in range(count)]
    consumer.unsubscribe()
    return messages


def views(broker, topics):
    """What the Python and the Java client get in each way of reading."""
    client, found = broker.client(), defaultdict(list)
    for topic in topics:
        found[topic, "Python", "Reader"] = messages = read_all(client, topic)
        for kind in TYPES:
            found[topic, "Python", kind] = consume(client, topic, kind, len(messages))
    command = java_client("Consumers", broker.url, *topics)
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=200)
    for line in printed.stdout.splitlines():
        topic, way, message = line.split("\t")
        found[topic, "Java", way].append(message)
    broker.close_clients()
    return dict(found)


def first_after_seek(client, topic, millis):
    reader = client.create_reader(topic, pulsar.MessageId.earliest)
    reader.seek(millis)
    message = seen(reader.read_next(30_000))
    reader.close()
    return message
