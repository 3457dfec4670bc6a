// Sends each schema type of the stock Go client to a topic named go_TYPE.
package main

import (
	"context"
	"log"
	"math/big"
	"os"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"google.golang.org/protobuf/types/known/timestamppb"

	"lakebed/interop/orders"
)

const lineSchema = `{"type": "record", "name": "Line", "namespace": "shop", "fields": [
	{"name": "sku", "type": "string"}, {"name": "price", "type": "double"}]}`

const saleSchema = `{"type": "record", "name": "Sale", "namespace": "shop", "fields": [
	{"name": "id", "type": "long"},
	{"name": "text", "type": "string"},
	{"name": "missing", "type": ["null", "int"]},
	{"name": "ratio", "type": "float"},
	{"name": "token", "type": "bytes"},
	{"name": "lines", "type": {"type": "array", "items": ` + lineSchema + `}},
	{"name": "many", "type": {"type": "array", "items": "int"}},
	{"name": "none", "type": {"type": "array", "items": "int"}},
	{"name": "counts", "type": {"type": "map", "values": "long"}},
	{"name": "moment", "type": {"type": "long", "logicalType": "timestamp-micros"}},
	{"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}}]}`

type line struct {
	Sku   string  `json:"sku" avro:"sku"`
	Price float64 `json:"price" avro:"price"`
}

type sale struct {
	Text    string           `json:"text" avro:"text"`
	ID      int64            `json:"id" avro:"id"`
	Missing *int             `json:"missing" avro:"missing"`
	Ratio   float32          `json:"ratio" avro:"ratio"`
	Token   []byte           `json:"token" avro:"token"`
	Lines   []line           `json:"lines" avro:"lines"`
	Many    []int            `json:"many" avro:"many"`
	None    []int            `json:"none" avro:"none"`
	Counts  map[string]int64 `json:"counts" avro:"counts"`
	Moment  time.Time        `json:"moment" avro:"moment"`
	Amount  *big.Rat         `json:"amount" avro:"amount"`
}

func main() {
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: os.Args[1], Logger: pulsarlog.DefaultNopLogger()})
	check(err)
	defer client.Close()

	moment := time.Unix(1_700_000_000, 123_456_789).In(time.FixedZone("", 19_800))
	record := &sale{
		Text: "é <&> \x1f 😀", ID: 7, Ratio: 0.1, Token: []byte{1, 255},
		Lines: []line{{"a", 1e21}, {"b", 1e-7}, {"c", 5}}, Many: make([]int, 250),
		Counts: map[string]int64{"x": 1, "y": 2}, Moment: moment, Amount: big.NewRat(25, 2),
	}
	order := &orders.Order{
		Id: 7, Payment: &orders.Order_Card{Card: "visa"}, Customer: "é", Priority: new(int32),
		Status: orders.Status_LOST, Lines: []*orders.Line{{Sku: "a", Price: 1.5}},
		Changes: []int32{-1, 300}, Flags: map[int32]bool{0: false}, Placed: timestamppb.New(moment),
		Token: []byte{1, 255}, Ping: &orders.Ping{},
	}

	send(client, "bytes", pulsar.NewBytesSchema(nil), []byte{255, 0})
	send(client, "string", pulsar.NewStringSchema(nil), "é,b")
	send(client, "int8", pulsar.NewInt8Schema(nil), int8(-2))
	send(client, "int16", pulsar.NewInt16Schema(nil), int16(1))
	send(client, "int32", pulsar.NewInt32Schema(nil), int32(1))
	send(client, "int64", pulsar.NewInt64Schema(nil), int64(1))
	send(client, "float", pulsar.NewFloatSchema(nil), float32(1.5))
	send(client, "double", pulsar.NewDoubleSchema(nil), 1.5)
	send(client, "avro", pulsar.NewAvroSchema(saleSchema, nil), record)
	send(client, "json", pulsar.NewJSONSchema(saleSchema, nil), record)
	send(client, "protobuf", pulsar.NewProtoSchema(lineSchema, nil), order.Lines[0])
	send(client, "protobuf_native", pulsar.NewProtoNativeSchemaWithMessage(order, nil), order)
}

// send sends a value by itself, and then twice more in a batch.
func send(client pulsar.Client, name string, schema pulsar.Schema, value any) {
	producer, err := client.CreateProducer(pulsar.ProducerOptions{
		Topic: "go_" + name, Schema: schema, CompressionType: pulsar.ZSTD, BatchingMaxPublishDelay: time.Minute,
	})
	check(err)
	defer producer.Close()
	for _, count := range []int{1, 2} {
		for range count {
			producer.SendAsync(context.Background(), &pulsar.ProducerMessage{Value: value},
				func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { check(err) })
		}
		check(producer.FlushWithCtx(context.Background()))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
