package local_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/local"
)

var (
	bucket = aws.String("siding-test-archive")
	table  = aws.String("siding-test-ledger")
)

type row = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
func key(partition string) row           { return row{"pk": text(partition), "sk": text("s")} }

func TestGateway(t *testing.T) {
	t.Parallel()
	f := start(t)
	t.Run("manifest", f.testManifest)
	t.Run("calls", f.testCalls)
	t.Run("hook", f.testHook)
	t.Run("identity", f.testIdentity)
	t.Run("pause", f.testPause)
	t.Run("web pages", f.testWebPages)
	t.Run("another stack shares nothing", func(t *testing.T) {
		_, err := s3.NewFromConfig(f.config()).PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: aws.String("k"), Body: strings.NewReader("v")})
		require.NoError(t, err)
		out, err := s3.NewFromConfig(start(t).config()).ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: bucket})
		require.NoError(t, err)
		assert.Empty(t, out.Contents)
	})
}

func (f *fixture) testManifest(t *testing.T) {
	in := &ssm.GetParametersByPathInput{Path: aws.String("/siding/test"), Recursive: aws.Bool(true), MaxResults: aws.Int32(3)}
	var names []string
	for pages := ssm.NewGetParametersByPathPaginator(ssm.NewFromConfig(f.config()), in); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		for _, p := range page.Parameters {
			names = append(names, strings.TrimPrefix(*p.Name, *in.Path))
		}
	}
	assert.ElementsMatch(t, []string{"/stage", "/consumers/brief", "/consumers/probe", "/consumers/unstartable"}, names)
}

func (f *fixture) testCalls(t *testing.T) {
	ctx, cfg := t.Context(), f.config()
	cfg.Credentials = credentials.NewStaticCredentialsProvider(f.environment(t)["AWS_ACCESS_KEY_ID"], "any", "")
	ledger, objects := dynamodb.NewFromConfig(cfg), s3.NewFromConfig(cfg)

	_, err := ledger.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{*table: {
		{PutRequest: &types.PutRequest{Item: key("a")}}, {DeleteRequest: &types.DeleteRequest{Key: key("b")}},
	}}})
	require.NoError(t, err)
	got, err := ledger.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{*table: {Keys: []row{key("a"), key("c")}}}})
	require.NoError(t, err)
	assert.Equal(t, []row{key("a")}, got.Responses[*table])
	_, err = ledger.Query(ctx, &dynamodb.QueryInput{
		TableName: table, KeyConditionExpression: aws.String("#p = :p AND sk = :s"),
		ExpressionAttributeNames: map[string]string{"#p": "pk"}, ExpressionAttributeValues: row{":p": text("d"), ":s": text("s")},
	})
	require.NoError(t, err)
	_, err = ledger.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{
		{Put: &types.Put{TableName: table, Item: key("e")}}, {Delete: &types.Delete{TableName: table, Key: key("f")}},
	}})
	require.NoError(t, err)
	_, err = objects.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: aws.String("a=b/c d"), Body: strings.NewReader("v")})
	require.NoError(t, err)
	_, err = objects.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket, Prefix: aws.String("a=b/")})
	require.NoError(t, err)
	_, err = sqs.NewFromConfig(cfg).SendMessageBatch(ctx, &sqs.SendMessageBatchInput{
		QueueUrl: aws.String(f.Endpoint() + "/000000000000/siding-test-probe-dlq"),
		Entries:  []sqstypes.SendMessageBatchRequestEntry{{Id: aws.String("0"), MessageBody: aws.String("v")}},
	})
	require.NoError(t, err)

	const function = "siding-test-probe"
	onTable := func(action string, keys ...string) local.Call {
		return local.Call{Function: function, Service: "dynamodb", Action: "dynamodb:" + action, Resource: "arn:aws:dynamodb:us-east-1:000000000000:table/" + *table, PartitionKeys: keys}
	}
	assert.Equal(t, []local.Call{
		onTable("BatchWriteItem", "a", "b"), onTable("BatchGetItem", "a", "c"), onTable("Query", "d"), onTable("PutItem", "e"), onTable("DeleteItem", "f"),
		{Function: function, Service: "s3", Action: "s3:PutObject", Resource: "arn:aws:s3:::siding-test-archive/a=b/c d", Key: "a=b/c d"},
		{Function: function, Service: "s3", Action: "s3:ListBucket", Resource: "arn:aws:s3:::siding-test-archive", Key: "a=b/"},
		{Function: function, Service: "sqs", Action: "sqs:SendMessage", Resource: "arn:aws:sqs:us-east-1:000000000000:siding-test-probe-dlq"},
	}, f.Calls())
}

func (f *fixture) testHook(t *testing.T) {
	ledger, objects := dynamodb.NewFromConfig(f.config()), s3.NewFromConfig(f.config())
	defer f.SetHook(nil)
	for down, up := range map[string]string{"s3": "dynamodb", "dynamodb": "s3"} {
		f.SetHook(func(c local.Call) error { return map[string]error{down: assert.AnError}[c.Service] })
		errs := map[string]error{}
		_, errs["s3"] = objects.PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: aws.String("hook/" + down), Body: strings.NewReader("v")})
		_, errs["dynamodb"] = ledger.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: table, Key: key("a")})
		require.ErrorContains(t, errs[down], "ServiceUnavailable")
		require.NoError(t, errs[up])
	}
	f.SetHook(nil)
	out, err := objects.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: bucket, Prefix: aws.String("hook/")})
	require.NoError(t, err)
	require.Len(t, out.Contents, 1)
	assert.Equal(t, "hook/dynamodb", *out.Contents[0].Key)
}

func (f *fixture) testWebPages(t *testing.T) {
	for _, c := range []struct {
		host, header string
		want         int
	}{
		{"127.0.0.1", "Accept", http.StatusOK},
		{"localhost:4566", "Accept", http.StatusOK},
		{"rebound.invalid:4566", "Accept", http.StatusForbidden},
		{"127.0.0.1", "Origin", http.StatusForbidden},
		{"127.0.0.1", "Sec-Fetch-Site", http.StatusForbidden},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, f.Endpoint()+"/"+*bucket+"?list-type=2", http.NoBody)
		require.NoError(t, err)
		req.Host = c.host
		req.Header.Set(c.header, "null")
		resp, err := new(http.Transport).RoundTrip(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, c.want, resp.StatusCode, c)
	}
}
