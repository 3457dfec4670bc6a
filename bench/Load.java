import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SizeUnit;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/**
 * The benchmarks' client. It takes a service URL, and answers each line of input with one of numbers.
 *
 * <ul>
 *   <li>{@code read TOPIC COUNT} gives seconds.
 *   <li>{@code publish TOPIC COUNT SIZE BATCHED RATE} gives seconds, and the median and the 99th percentile of the
 *       milliseconds from when a send was due until its receipt. A rate of 0 is as fast as it goes.
 *   <li>{@code send TOPIC COUNT FILE BATCHED COMPRESSION} sends the payloads of a file of {@code workloads.py}, over
 *       and over. It gives the time at which each tenth of them began, in milliseconds since 1970.
 *   <li>{@code seek TOPIC MILLIS} gives the seconds from a seek by time to its first message.
 * </ul>
 */
public final class Load {
    private static final int IN_FLIGHT = 1000;
    private static final int IN_FLIGHT_IN_BATCHES = 20_000;
    private static final int DISTINCT_PAYLOADS = 16_384;

    /** Declares a schema for payloads that are already encoded. */
    private record Encoded(SchemaInfo getSchemaInfo) implements Schema<byte[]> {
        @Override
        public byte[] encode(byte[] payload) {
            return payload;
        }

        @Override
        public Schema<byte[]> clone() {
            return this;
        }
    }

    private Load() {}

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (PulsarClient client =
                PulsarClient.builder().serviceUrl(arguments[0]).memoryLimit(256, SizeUnit.MEGA_BYTES).build()) {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                String[] words = line.split(" ");
                if (words[0].equals("seek")) {
                    System.out.println(seek(client, words[1], Long.parseLong(words[2])));
                    continue;
                }
                int count = Integer.parseInt(words[2]);
                if (words[0].equals("send")) {
                    System.out.println(send(client, words[1], count, Path.of(words[3]), Boolean.parseBoolean(words[4]),
                            CompressionType.valueOf(words[5])));
                    continue;
                }
                System.out.println(words[0].equals("read") ? read(client, words[1], count) : publish(client, words[1],
                        count, Integer.parseInt(words[3]), Boolean.parseBoolean(words[4]), Integer.parseInt(words[5])));
            }
        }
    }

    private static String read(PulsarClient client, String topic, int count) throws Exception {
        long began = System.nanoTime();
        try (Reader<byte[]> reader = client.newReader()
                .topic(topic).startMessageId(MessageId.earliest).receiverQueueSize(10_000).create()) {
            for (int left = count; left > 0; left--) {
                reader.readNext();
            }
            return Double.toString((System.nanoTime() - began) / 1e9);
        }
    }

    private static String seek(PulsarClient client, String topic, long millis) throws Exception {
        // A reader at the topic's end has the broker read nothing before the seek.
        try (Reader<byte[]> reader = client.newReader().topic(topic).startMessageId(MessageId.latest).create()) {
            long began = System.nanoTime();
            reader.seek(millis);
            long published = reader.readNext().getPublishTime();
            double seconds = (System.nanoTime() - began) / 1e9;
            if (published < millis) {
                throw new IllegalStateException("a seek to " + millis + " has found a message of " + published);
            }
            return Double.toString(seconds);
        }
    }

    private static String send(
            PulsarClient client, String topic, int count, Path file, boolean isBatched, CompressionType compression)
            throws Exception {
        List<byte[]> parts = new ArrayList<>();
        for (ByteBuffer rest = ByteBuffer.wrap(Files.readAllBytes(file)); rest.hasRemaining(); ) {
            byte[] part = new byte[rest.getInt()];
            rest.get(part);
            parts.add(part);
        }
        SchemaType type = SchemaType.valueOf(new String(parts.get(0), StandardCharsets.UTF_8));
        Schema<byte[]> schema = type == SchemaType.BYTES ? Schema.BYTES : new Encoded(
                SchemaInfo.builder().name("").type(type).schema(parts.get(1)).properties(Map.of()).build());
        List<byte[]> payloads = parts.subList(2, parts.size());

        int most = isBatched ? IN_FLIGHT_IN_BATCHES : IN_FLIGHT;
        Semaphore places = new Semaphore(most);
        AtomicReference<Throwable> failure = new AtomicReference<>();
        StringJoiner tenths = new StringJoiner(" ");
        // With this delay a batch is sent only when it is full, so that the same messages always make the same entries.
        try (Producer<byte[]> producer = client.newProducer(schema).topic(topic).enableBatching(isBatched)
                .batchingMaxPublishDelay(1, TimeUnit.MINUTES).compressionType(compression)
                .sendTimeout(0, TimeUnit.SECONDS).create()) {
            for (int number = 0; number < count; number++) {
                if (number % ((count + 9) / 10) == 0) {
                    tenths.add(Long.toString(System.currentTimeMillis()));
                }
                places.acquire();
                producer.sendAsync(payloads.get(number % payloads.size())).whenComplete((id, error) -> {
                    failure.compareAndSet(null, error);
                    places.release();
                });
            }
            producer.flush();
            places.acquire(most);
        }
        if (failure.get() != null) {
            throw new IllegalStateException(failure.get());
        }
        return tenths.toString();
    }

    private static String publish(PulsarClient client, String topic, int count, int size, boolean isBatched, int rate)
            throws Exception {
        byte[][] payloads = new byte[DISTINCT_PAYLOADS][size];
        Random random = new Random(1);
        Arrays.stream(payloads).forEach(random::nextBytes);
        int most = isBatched ? IN_FLIGHT_IN_BATCHES : IN_FLIGHT;
        Semaphore places = new Semaphore(most);
        AtomicReference<Throwable> failure = new AtomicReference<>();
        long[] waits = new long[rate == 0 ? 1 : count];
        try (Producer<byte[]> producer = client.newProducer().topic(topic).enableBatching(isBatched)
                .sendTimeout(0, TimeUnit.SECONDS).create()) {
            long began = System.nanoTime();
            for (int number = 0; number < count; number++) {
                long due = rate == 0 ? began : began + number * 1_000_000_000L / rate;
                while (rate > 0 && System.nanoTime() < due) {
                    LockSupport.parkNanos(due - System.nanoTime());
                }
                places.acquire();
                int index = number;
                CompletableFuture<MessageId> receipt = producer.sendAsync(payloads[number % DISTINCT_PAYLOADS]);
                receipt.whenComplete((id, error) -> {
                    if (rate > 0) {
                        waits[index] = System.nanoTime() - due;
                    }
                    failure.compareAndSet(null, error);
                    places.release();
                });
            }
            producer.flush();
            places.acquire(most);
            double seconds = (System.nanoTime() - began) / 1e9;
            if (failure.get() != null) {
                throw new IllegalStateException(failure.get());
            }
            Arrays.sort(waits);
            return seconds + " " + waits[waits.length / 2] / 1e6 + " " + waits[(int) (waits.length * 0.99)] / 1e6;
        }
    }
}
