package search

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/google/uuid"
	"github.com/sivchari/kumo"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/summary"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// stage is an archive, a ledger and a manifest, behind an endpoint that notes
// which objects are read.
type stage struct {
	ops.Target
	bucket blobstore.S3
	table  ledger.DynamoDB
	// parameters holds the manifest.
	parameters *ssm.Client
	// summaries goes through the endpoint, and bucket and table do not.
	summaries summary.Store

	// delay is added to every call, and ahead to the time in every response.
	delay, ahead atomic.Int64
	// readOnly refuses writes to the bucket.
	readOnly atomic.Bool
	// queries counts the queries of a shard of statuses or outcomes.
	queries atomic.Int64
	// onCall, if set, runs before each call.
	onCall atomic.Pointer[func()]
	// paged, if set, answers the table's queries.
	paged atomic.Pointer[pagedTable]

	mu   sync.Mutex
	read []string
}

var statusShard = regexp.MustCompile(`"[^#"]+#[0-9a-f]#(status|outcomes)"`)

func newStage(t testing.TB) *stage {
	server := kumo.NewServer()
	t.Cleanup(server.Close)
	// A name of its own, as all of kumo's servers in a process share their data.
	name, cfg := "s"+uuid.NewString()[:8], local.Config(server.URL, local.Region)
	s := &stage{bucket: blobstore.S3{API: s3.NewFromConfig(cfg), Bucket: name}, table: ledger.DynamoDB{API: dynamodb.NewFromConfig(cfg), Name: name}}
	_, err := s.bucket.API.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
	require.NoError(t, err)
	table := &dynamodb.CreateTableInput{TableName: &name, BillingMode: types.BillingModePayPerRequest}
	for i, key := range []string{settings.LedgerPartitionKey, settings.LedgerSortKey} {
		table.KeySchema = append(table.KeySchema, types.KeySchemaElement{AttributeName: &key, KeyType: []types.KeyType{types.KeyTypeHash, types.KeyTypeRange}[i]})
		table.AttributeDefinitions = append(table.AttributeDefinitions, types.AttributeDefinition{AttributeName: &key, AttributeType: types.ScalarAttributeTypeS})
	}
	_, err = s.table.API.CreateTable(t.Context(), table)
	require.NoError(t, err)
	s.parameters = ssm.NewFromConfig(cfg)
	s.setParameter(t, settings.StageParameter(name), settings.Stage{Name: name, Bucket: name, Table: name})

	proxy := testtool.Forward(t, server.URL)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Header.Set("Date", time.Now().Add(time.Duration(s.ahead.Load())).UTC().Format(http.TimeFormat))
		return nil
	}
	front := testtool.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if key, isObject := strings.CutPrefix(r.URL.Path, "/"+name+"/"+settings.LettersPrefix); isObject {
			s.mu.Lock()
			s.read = append(s.read, key)
			s.mu.Unlock()
		}
		time.Sleep(time.Duration(s.delay.Load()))
		if onCall := s.onCall.Load(); onCall != nil {
			(*onCall)()
		}
		isQuery := strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".Query")
		if isQuery {
			body, _ := io.ReadAll(r.Body) // the store refuses a short one
			if r.Body = io.NopCloser(bytes.NewReader(body)); statusShard.Match(body) {
				s.queries.Add(1)
			}
		}
		switch paged := s.paged.Load(); {
		case isQuery && paged != nil:
			paged.ServeHTTP(w, r)
		case r.Header.Get("Content-Type") == "application/x-www-form-urlencoded":
			_, _ = io.WriteString(w, `<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>tester</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>`)
		case r.Method == http.MethodPut && s.readOnly.Load():
			w.WriteHeader(http.StatusForbidden)
		default:
			proxy.ServeHTTP(w, r)
		}
	})
	s.Target = ops.Target{Stage: name, Endpoint: front}
	cfg = local.Config(front, local.Region)
	s.summaries = summary.Store{Archive: archive.NewReader(s3.NewFromConfig(cfg), name), Table: ledger.DynamoDB{API: dynamodb.NewFromConfig(cfg), Name: name}}
	for variable, value := range map[string]string{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "", "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(variable, value)
	}
	return s
}

func (s *stage) setParameter(t testing.TB, name string, value any) {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	_, err = s.parameters.PutParameter(t.Context(), &ssm.PutParameterInput{Name: &name, Value: aws.String(string(text)), Type: "String"})
	require.NoError(t, err)
}

// reads returns the objects that have been read since the last call.
func (s *stage) reads() (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys, s.read = s.read, nil
	return keys
}

// store writes letters of one consumer and day as one object.
func (s *stage) store(t testing.TB, letters []letter.Letter) (key string, data []byte) {
	var object archive.Object
	for _, l := range letters {
		require.NoError(t, object.Add(l))
	}
	key, data, err := object.Close()
	require.NoError(t, err)
	require.NoError(t, s.bucket.Put(t.Context(), key, data))
	return key, data
}

var (
	firstDay = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	causes   = []string{"card %d was declined", "item %d is out of stock", "order %d has no address", "no answer from warehouse %d", "tax table %d is missing"}
)

// batch makes the nth batch of letters, each of three attempts and about 1.4 KB.
// Batches take turns among four consumers, and a round of those among 25 days.
func batch(n, size int) (letters []letter.Letter) {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	consumer := fmt.Sprint("consumer-", n%4)
	for range size {
		at := firstDay.AddDate(0, 0, n/4%25).Add(time.Duration(random.Int64N(int64(24 * time.Hour))))
		order := random.IntN(1e9)
		m := message.Message{
			ID: uuid.NewMD5(uuid.Nil, fmt.Append(nil, random.Uint64())).String(),
			Body: fmt.Sprintf(`{"order_id":"o-%d","customer":{"id":%d,"name":"A. Customer","country":"NL"},"currency":"EUR",`+
				`"items":[{"sku":"sku-%d","quantity":2,"cents":1250},{"sku":"sku-17","quantity":1,"cents":499}]}`, order, random.IntN(1e5), random.IntN(1e3)),
			Attributes: message.Attributes{{Name: "tenant", Type: "String", Value: "acme"}},
			Origin: message.Origin{
				Source: message.SQS, ARN: "arn:aws:sqs:us-east-1:000000000000:" + consumer, SentAt: at,
				SQS: `{"ApproximateReceiveCount":"3","SenderId":"AROAEXAMPLE:shop"}`,
			},
		}
		failure := letter.NewFailure(fmt.Sprintf(causes[random.IntN(len(causes))], order), "*errors.errorString", "")
		l := letter.New(consumer, m, letter.Exhausted, failure, at)
		for l.Attempts < 3 {
			l.Attempts++
			l.History = append(l.History, letter.Run{Attempt: l.Attempts, StartedAt: at, DurationMS: 12, Outcome: letter.OutcomeFailed, Failure: failure})
		}
		l.Function = letter.Function{Name: consumer, Version: "$LATEST", Build: "5f0c1b7e22", RequestID: m.ID}
		letters = append(letters, l)
	}
	return letters
}
