package decoding

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	libgzip "github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"
	twmb "github.com/twmb/avro"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/apipb"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/avro"
	"github.com/siding-dlq/siding/shared/consumer/gzip"
	"github.com/siding-dlq/siding/shared/consumer/protobuf"
	"github.com/siding-dlq/siding/shared/consumer/s3payload"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

const schema = `{"type":"record","name":"Order","fields":[{"name":"ID","type":"string"},{"name":"Items","type":{"type":"array","items":
	{"type":"record","name":"Item","fields":[{"name":"SKU","type":"string"},{"name":"Name","type":"string"},{"name":"Price","type":"double"}]}}}]}`

type order struct {
	ID    string
	Items []item
}

type item struct {
	SKU, Name string
	Price     float64
}

var sample = order{"o-00000001", slices.Repeat([]item{{"SKU-00001", "Desk lamp, brass, with a green glass shade", 19.99}}, 10)}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// compare runs the two in turns, so that both meet the same noise, and reports the median ratio.
func compare(b *testing.B, direct, siding func() error) {
	measure := func(f func() error) float64 {
		start := time.Now()
		for range 20 {
			if err := f(); err != nil {
				b.Fatal(err)
			}
		}
		return float64(time.Since(start))
	}
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, measure(siding)/measure(direct))
	}
	slices.Sort(ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratios[len(ratios)/2], "siding/direct")
}

func BenchmarkProtobuf(b *testing.B) {
	api := &apipb.Api{Name: sample.ID}
	for _, item := range sample.Items {
		api.Methods = append(api.Methods, &apipb.Method{Name: item.SKU, RequestTypeUrl: item.Name})
	}
	raw := string(must(proto.Marshal(api)))
	framed := "\x00\x00\x00\x00\x01\x00" + raw
	compare(b, func() error { return proto.Unmarshal([]byte(raw), new(apipb.Api)) },
		func() error { return protobuf.Decode(b.Context(), framed, new(*apipb.Api)) })
}

func BenchmarkAvro(b *testing.B) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": schema})
	}))
	defer registry.Close()
	parsed := twmb.MustParse(schema)
	raw := string(must(parsed.Encode(sample)))
	run := func(name string, decode consumer.Decoder, body string) {
		b.Run(name, func(b *testing.B) {
			compare(b, func() error { _, err := parsed.Decode([]byte(raw), new(order)); return err },
				func() error { return decode(b.Context(), body, new(order)) })
		})
	}
	run("schema", must(avro.FromSchema(schema)), raw)
	run("registry", must(avro.FromRegistry(registry.URL, schema)), "\x00\x00\x00\x00\x01"+raw)
}

func BenchmarkGzip(b *testing.B) {
	var out bytes.Buffer
	w := libgzip.NewWriter(&out)
	require.NoError(b, json.NewEncoder(w).Encode(sample))
	require.NoError(b, w.Close())
	raw := out.String()
	compare(b, func() error { _, err := io.ReadAll(must(libgzip.NewReader(strings.NewReader(raw)))); return err },
		func() error { _, err := gzip.Unwrap(b.Context(), raw); return err })
}

func BenchmarkS3Payload(b *testing.B) {
	b.Setenv("SIDING_PAYLOAD_BUCKETS", "payloads")
	content := make([]byte, 300<<10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}))
	defer server.Close()
	client := s3.New(s3.Options{BaseEndpoint: &server.URL, UsePathStyle: true, Region: "us-east-1", Credentials: aws.AnonymousCredentials{}})
	compare(b, func() error {
		object := must(client.GetObject(b.Context(), &s3.GetObjectInput{Bucket: new("payloads"), Key: new("k")}))
		defer object.Body.Close()
		_, err := io.ReadFull(object.Body, make([]byte, *object.ContentLength))
		return err
	}, func() error {
		_, err := s3payload.Fetcher{Client: client}.Unwrap(b.Context(), `{"s3BucketName":"payloads","s3Key":"k"}`)
		return err
	})
}

// The direct calls use the same JSON library as Siding, which is faster than encoding/json.
func BenchmarkRouter(b *testing.B) {
	detail := string(must(json.Marshal(sample)))
	run := func(name string, selector consumer.Selector, raw string, direct func(raw string) error) {
		handle := consumer.Router(selector, consumer.On("placed", func(context.Context, consumer.Message[order]) error { return nil }))
		m := consumer.Message[consumer.Undecoded]{Raw: raw, Attributes: message.Attributes{{Name: "type", Value: "placed"}}}
		b.Run(name, func(b *testing.B) {
			compare(b, func() error { return direct(raw) }, func() error { return handle(b.Context(), m) })
		})
	}
	run("attribute", consumer.ByAttribute("type"), detail, func(raw string) error { return wire.Unmarshal([]byte(raw), new(order)) })
	run("field", consumer.ByField("type"), `{"type":"placed",`+detail[1:], func(raw string) error {
		text := []byte(raw)
		if err := wire.Unmarshal(text, new(struct{ Type string })); err != nil {
			return err
		}
		return wire.Unmarshal(text, new(order))
	})
	event := fmt.Sprintf(`{"version":"0","id":"6a7e8feb-b491-4cf7-a9f1-bf3703467718","detail-type":"placed","source":"shop",`+
		`"account":"000000000000","time":"2027-01-01T00:00:00Z","region":"us-east-1","resources":[],"detail":%s}`, detail)
	run("detail", consumer.ByDetailType(), event, func(raw string) error {
		var event events.EventBridgeEvent
		if err := wire.Unmarshal([]byte(raw), &event); err != nil {
			return err
		}
		return wire.Unmarshal(event.Detail, new(order))
	})
}
