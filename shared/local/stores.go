package local

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const storesPackage = "github.com/siding-dlq/siding/shared/local/stores"

// DynamoDBLimits are the units that one partition key may use in a second.
type DynamoDBLimits = dynamo.Limits

// Throttled returns how many of the ledger's reads and writes were throttled, by
// partition key. An attached stack throttles none.
func (s *Stack) Throttled() map[string]int {
	if s.ledger == nil {
		return nil
	}
	return s.ledger.Throttled()
}

// provisionStores starts S3, DynamoDB and SSM and gives them the plan's buckets,
// tables and parameters.
func (s *Stack) provisionStores(ctx context.Context, p *plan.Plan) error {
	at := s.locations
	address, err := s.startStores(ctx)
	if err != nil {
		return err
	}
	s.gateway.stores = s.proxyTo(address)
	cfg := Config(address.String(), Region)
	buckets := append(p.External().Buckets, at.Bucket)
	if p.HasFailureBucket() {
		buckets, s.failures = append(buckets, at.FailureBucket), blobstore.S3{API: s3.NewFromConfig(cfg), Bucket: at.FailureBucket}
	}
	slices.Sort(buckets)
	for _, bucket := range slices.Compact(buckets) {
		if _, err := s3.NewFromConfig(cfg).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &bucket}); err != nil {
			return fmt.Errorf("create bucket %s: %w", bucket, err)
		}
	}
	tables := []plan.Table{{Name: at.Table, PartitionKey: settings.LedgerPartitionKey, SortKey: settings.LedgerSortKey, TTLAttribute: settings.LedgerTTL}}
	for _, c := range p.Consumers {
		if c.Table != nil {
			tables = append(tables, *c.Table)
		}
	}
	emulator := s.gateway.stores
	if len(s.streams.tables) > 0 {
		emulator = s.watchTables()
	}
	limited := dynamo.NewProxy(emulator, s.options.DynamoDBLimits, time.Now)
	s.gateway.tables = limited
	for _, table := range tables {
		throughput := limited.AddTable(table.Name, dynamo.Schema{PartitionKey: table.PartitionKey, SortKey: table.SortKey})
		if table.Name == at.Table {
			s.ledger = throughput
		}
		if err := createTable(ctx, dynamodb.NewFromConfig(cfg), table); err != nil {
			return fmt.Errorf("create table %s: %w", table.Name, err)
		}
	}
	parameters := ssm.NewFromConfig(cfg)
	for name, value := range p.Parameters(at) {
		if _, err := parameters.PutParameter(ctx, &ssm.PutParameterInput{Name: &name, Value: &value, Type: ssmtypes.ParameterTypeString}); err != nil {
			return fmt.Errorf("write parameter %s: %w", name, err)
		}
	}
	return nil
}

func (s *Stack) startStores(ctx context.Context) (*url.URL, error) {
	binary, err := s.builder.Build(ctx, fakelambda.Target{Package: storesPackage})
	if err != nil {
		return nil, err
	}
	announced := make(firstLine, 1)
	process, err := fakelambda.Launch(binary.Path, announced)
	if err != nil {
		return nil, err
	}
	s.onClose(process.Stop)
	select {
	case line := <-announced:
		return url.Parse(strings.TrimSpace(line))
	case <-process.Exited():
		return nil, errors.New("the stand-in for S3, DynamoDB and SSM exited as it started")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// firstLine is a writer that keeps one line for a reader and drops the rest.
type firstLine chan string

func (f firstLine) Write(line []byte) (int, error) {
	select {
	case f <- string(line):
	default:
	}
	return len(line), nil
}

func createTable(ctx context.Context, client *dynamodb.Client, table plan.Table) error {
	in := &dynamodb.CreateTableInput{TableName: &table.Name, BillingMode: dynamotypes.BillingModePayPerRequest}
	addKey := func(name string, kind dynamotypes.KeyType) {
		in.AttributeDefinitions = append(in.AttributeDefinitions, dynamotypes.AttributeDefinition{AttributeName: &name, AttributeType: dynamotypes.ScalarAttributeTypeS})
		in.KeySchema = append(in.KeySchema, dynamotypes.KeySchemaElement{AttributeName: &name, KeyType: kind})
	}
	addKey(table.PartitionKey, dynamotypes.KeyTypeHash)
	if table.SortKey != "" {
		addKey(table.SortKey, dynamotypes.KeyTypeRange)
	}
	if _, err := client.CreateTable(ctx, in); err != nil || table.TTLAttribute == "" {
		return err
	}
	_, err := client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName:               &table.Name,
		TimeToLiveSpecification: &dynamotypes.TimeToLiveSpecification{AttributeName: &table.TTLAttribute, Enabled: aws.Bool(true)},
	})
	return err
}
