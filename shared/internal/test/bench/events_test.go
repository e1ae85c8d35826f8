package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
)

const (
	batchSize = 100
	bodyBytes = 904
)

type order struct {
	ID       string    `json:"order_id"`
	Customer string    `json:"customer_id"`
	PlacedAt time.Time `json:"placed_at"`
	Items    []item    `json:"items"`
	Note     string    `json:"note"`
}

type item struct {
	SKU      string  `json:"sku"`
	Name     string  `json:"name"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

func mustJSON(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}

func orderBody(n int) string { return orderOfSize(n, bodyBytes) }

// orderOfSize returns an order with as many items as fit, and a note that makes up the rest.
func orderOfSize(n, size int) string {
	o := order{ID: fmt.Sprintf("o-%08d", n), Customer: fmt.Sprintf("c-%06d", n), PlacedAt: time.Unix(1798675200, 0).UTC()}
	for i := range itemsIn(size) {
		o.Items = append(o.Items, item{fmt.Sprintf("SKU-%05d", n+i), "Desk lamp, brass", 1 + i%3, 19.99})
	}
	o.Note = strings.Repeat("x", max(size-len(mustJSON(o)), 0))
	return string(mustJSON(o))
}

func itemsIn(size int) int { return (size - 100) / 80 }

// sqsRecord has every field that Lambda sends, at its real length.
func sqsRecord(n int, queue, body string) events.SQSMessage {
	return events.SQSMessage{
		MessageId:     fmt.Sprintf("7c1f0a52-3b6e-4d0a-9c41-%012d", n),
		ReceiptHandle: strings.Repeat("AQEB", 103),
		Body:          body,
		Md5OfBody:     strings.Repeat("0", 32),
		Attributes: map[string]string{
			"ApproximateReceiveCount": "1", "SentTimestamp": "1798675200000",
			"SenderId": "AROAEXAMPLEPRODUCER01:checkout", "ApproximateFirstReceiveTimestamp": "1798675200020",
		},
		MessageAttributes: map[string]events.SQSMessageAttribute{},
		EventSource:       "aws:sqs",
		EventSourceARN:    "arn:aws:sqs:us-east-1:000000000000:" + queue,
		AWSRegion:         "us-east-1",
	}
}

// shape is the size of an event. Its records share the keys, if their source has any.
type shape struct{ records, bodyBytes, keys int }

var usual = shape{batchSize, bodyBytes, batchSize}

func ordersEvent() []byte { return sqsEvent(usual) }

func eventOfOrders(count int) []byte { return sqsEvent(shape{count, bodyBytes, count}) }

func sqsEvent(s shape) []byte {
	var event events.SQSEvent
	for n := range s.records {
		event.Records = append(event.Records, sqsRecord(n, "orders", orderOfSize(n, s.bodyBytes)))
	}
	return mustJSON(event)
}

type object = map[string]any

// headersOf returns a traced producer's headers, with each value as the list of numbers that Lambda sends.
func headersOf(n int) map[string][]int8 {
	headers := map[string][]int8{}
	for name, value := range map[string]string{
		"traceparent": fmt.Sprintf("00-4bf92f3577b34da6a3ce929d0e0e4736-%016x-01", n), "event-type": "order.placed", "tenant": "acme",
	} {
		for _, c := range []byte(value) {
			headers[name] = append(headers[name], int8(c))
		}
	}
	return headers
}

func kafkaEvent(s shape) []byte {
	partitions := map[string][]object{}
	for n := range s.records {
		var headers []object
		values := headersOf(n)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			headers = append(headers, object{name: values[name]})
		}
		key := n % s.keys
		stream := fmt.Sprint("orders-", key%3)
		partitions[stream] = append(partitions[stream], object{
			"topic": "orders", "partition": key % 3, "offset": 48_000_000 + n, "timestamp": 1798675200000 + n, "timestampType": "CREATE_TIME",
			"key": fmt.Appendf(nil, "c-%06d", key), "value": []byte(orderOfSize(n, s.bodyBytes)), "headers": headers,
		})
	}
	return mustJSON(object{
		"eventSource": "aws:kafka", "eventSourceArn": "arn:aws:kafka:us-east-1:000000000000:cluster/shop/751d2973-a626-431c-9d4e-d7975eb44dd7-2",
		"bootstrapServers": "b-1.shop.example:9098,b-2.shop.example:9098", "records": partitions,
	})
}

func rabbitMQEvent(s shape) []byte {
	var messages []object
	for n := range s.records {
		headers := object{"schema-version": 3}
		for name, value := range headersOf(n) {
			headers[name] = object{"bytes": value}
		}
		body := orderOfSize(n, s.bodyBytes)
		messages = append(messages, object{"redelivered": false, "data": []byte(body), "basicProperties": object{
			"contentType": "application/json", "contentEncoding": nil, "headers": headers, "deliveryMode": 2, "priority": 0,
			"correlationId": nil, "replyTo": nil, "expiration": nil, "messageId": fmt.Sprintf("7c1f0a52-3b6e-4d0a-9c41-%012d", n),
			"timestamp": "Dec 31, 2026, 12:00:00 AM", "type": nil, "userId": nil, "appId": "checkout", "clusterId": nil, "bodySize": len(body),
		}})
	}
	return mustJSON(object{
		"eventSource": "aws:rmq", "eventSourceArn": "arn:aws:mq:us-east-1:000000000000:broker:shop:b-3f2c9a10-5d1e-4b7a-8c66-0a1b2c3d4e5f",
		"rmqMessagesByQueue": object{"orders::/": messages},
	})
}

func kinesisEvent(s shape) []byte {
	var records []object
	for n := range s.records {
		sequence := fmt.Sprintf("49%054d", n)
		records = append(records, object{
			"kinesis": object{"kinesisSchemaVersion": "1.0", "partitionKey": fmt.Sprintf("c-%06d", n%s.keys), "sequenceNumber": sequence,
				"data": []byte(orderOfSize(n, s.bodyBytes)), "approximateArrivalTimestamp": 1798675200.125},
			"eventSource": "aws:kinesis", "eventVersion": "1.0", "eventID": "shardId-000000000003:" + sequence, "eventName": "aws:kinesis:record",
			"invokeIdentityArn": "arn:aws:iam::000000000000:role/orders", "awsRegion": "us-east-1", "eventSourceARN": "arn:aws:kinesis:us-east-1:000000000000:stream/orders",
		})
	}
	return mustJSON(object{"Records": records})
}

// dynamoDBEvent returns inserts of orders, which are newer than the process as a healthy consumer's are.
func dynamoDBEvent(s shape) []byte {
	var records []object
	for n := range s.records {
		var o order
		err := json.Unmarshal([]byte(orderOfSize(n, s.bodyBytes)), &o)
		item, itemErr := attributevalue.MarshalMap(o)
		image, imageErr := attributevalue.MarshalMapJSON(item)
		if err = errors.Join(err, itemErr, imageErr); err != nil {
			panic(err)
		}
		records = append(records, object{
			"eventID": fmt.Sprintf("%032x", n), "eventName": "INSERT", "eventVersion": "1.1", "eventSource": "aws:dynamodb", "awsRegion": "us-east-1",
			"dynamodb": object{"ApproximateCreationDateTime": time.Now().Add(time.Hour).Unix(), "Keys": object{"ID": object{"S": o.ID}},
				"NewImage": json.RawMessage(image), "SequenceNumber": fmt.Sprintf("14%023d", n), "SizeBytes": s.bodyBytes, "StreamViewType": "NEW_AND_OLD_IMAGES"},
			"eventSourceARN": "arn:aws:dynamodb:us-east-1:000000000000:table/orders/stream/2026-12-01T00:00:00.000",
		})
	}
	return mustJSON(object{"Records": records})
}
