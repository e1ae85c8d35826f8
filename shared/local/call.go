package local

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/settings"
)

// These name the services. Each is the prefix of that service's IAM actions.
const (
	serviceSQS      = "sqs"
	serviceSNS      = "sns"
	serviceS3       = "s3"
	serviceDynamoDB = "dynamodb"
	serviceKinesis  = "kinesis"
	serviceSSM      = "ssm"
	serviceLambda   = "lambda"
	serviceSTS      = "sts"
)

// serviceURL is not a real service. It marks requests to the publish function's URL, which has its own host on AWS.
const serviceURL = "url"

// maxRequestBytes is DynamoDB's limit on a batch, the largest of the JSON APIs.
const maxRequestBytes = 16 << 20

// Call is an AWS request, described as IAM sees it. A request that needs several
// permissions, as a transaction may, is several calls.
type Call struct {
	// Function is the caller's name. It is empty if the caller is not a function.
	Function string
	// Service is sqs, sns, s3, dynamodb, kinesis, ssm, lambda or sts.
	Service string
	// Action is the IAM action, so sqs:SendMessage also stands for a batch.
	Action string
	// Resource is an ARN.
	Resource string
	// PartitionKeys are the partition keys of the ledger rows that a DynamoDB call names.
	PartitionKeys []string
	// Key is the object's key, or the prefix of a listing, for an S3 call.
	Key string
}

// credentialScope captures the access key id and the service of a signature.
var credentialScope = regexp.MustCompile(`Credential=([^/]*)/[^/]*/[^/]*/([^/]+)/`)

// serviceOf returns the service that r is for, and who signed it.
func serviceOf(r *http.Request) (service, accessKeyID string) {
	scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization"))
	if strings.HasPrefix(r.URL.Path, apiPrefix) && (scope == nil || scope[2] == serviceLambda) {
		return serviceURL, ""
	}
	if scope != nil {
		return scope[2], scope[1]
	}
	target := r.Header.Get("X-Amz-Target")
	switch _, isInvoke := invokedFunction(r); {
	case isInvoke || strings.HasPrefix(r.URL.Path, mappings.Path):
		return serviceLambda, ""
	case strings.HasPrefix(target, fakesqs.TargetPrefix):
		return serviceSQS, ""
	case strings.HasPrefix(target, "DynamoDB_"):
		return serviceDynamoDB, ""
	case strings.HasPrefix(target, "Kinesis_"):
		return serviceKinesis, ""
	case strings.HasPrefix(target, "AmazonSSM."):
		return serviceSSM, ""
	}
	return serviceS3, ""
}

// describe returns the permissions that r needs. r's body can still be read afterwards.
func (g *gateway) describe(r *http.Request, service string) ([]Call, error) {
	call := func(action, resource string) Call {
		return Call{Service: service, Action: service + ":" + action, Resource: g.arn(service, resource)}
	}
	switch service {
	case serviceS3:
		return []Call{describeS3(r)}, nil
	case serviceSTS:
		return nil, nil // GetCallerIdentity needs no permission
	case serviceURL:
		return []Call{{Service: serviceLambda, Action: "lambda:InvokeFunctionUrl", Resource: g.arn(serviceLambda, "function:"+g.publish)}}, nil
	case serviceLambda:
		if action, id := mappings.Request(r); action != "" {
			return []Call{call(action, "event-source-mapping:"+cmp.Or(id, "*"))}, nil
		}
		name, _ := invokedFunction(r)
		return []Call{call("InvokeFunction", "function:"+name)}, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxRequestBytes))
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if service == serviceSNS {
		form, _ := url.ParseQuery(string(body)) // the service itself refuses what is malformed
		return []Call{{Service: service, Action: "sns:" + strings.TrimSuffix(form.Get("Action"), "Batch"), Resource: form.Get("TopicArn")}}, nil
	}
	_, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	var in request
	_ = json.Unmarshal(body, &in) // the service itself refuses what is malformed

	var calls []Call
	switch service {
	case serviceSQS:
		calls = append(calls, call(strings.TrimSuffix(action, "Batch"), cmp.Or(in.QueueName, path.Base(in.QueueURL))))
	case serviceKinesis:
		calls = append(calls, call(action, "stream/"+cmp.Or(in.StreamName, path.Base(in.StreamARN))))
	case serviceSSM:
		if len(in.Names) == 0 {
			in.Names = []string{cmp.Or(in.Name, in.Path)}
		}
		for _, name := range in.Names {
			calls = append(calls, call(action, path.Join("parameter", name)))
		}
	case serviceDynamoDB:
		for _, a := range in.tableAccesses(action) {
			c := call(a.action, "table/"+a.table)
			c.PartitionKeys = a.keys
			calls = append(calls, c)
		}
	}
	return calls, nil
}

func describeS3(r *http.Request) Call {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	query := r.URL.Query()
	c := Call{Service: serviceS3, Resource: "arn:aws:s3:::" + bucket, Key: key}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	if key != "" {
		c.Resource += "/" + key
	}
	switch {
	case key == "" && reads:
		c.Action, c.Key = "s3:ListBucket", query.Get("prefix")
	case key == "" && query.Has("delete"):
		c.Action, c.Resource = "s3:DeleteObject", c.Resource+"/*"
	case key == "" && r.Method == http.MethodDelete:
		c.Action = "s3:DeleteBucket"
	case key == "":
		c.Action = "s3:CreateBucket"
	case reads && query.Has("uploadId"):
		c.Action = "s3:ListMultipartUploadParts"
	case reads:
		c.Action = "s3:GetObject"
	case r.Method == http.MethodDelete && query.Has("uploadId"):
		c.Action = "s3:AbortMultipartUpload"
	case r.Method == http.MethodDelete:
		c.Action = "s3:DeleteObject"
	default:
		c.Action = "s3:PutObject"
	}
	return c
}

// request has the fields of SQS, Kinesis, SSM and DynamoDB requests that name resources.
type request struct {
	QueueURL              string `json:"QueueUrl"`
	QueueName, Name, Path string
	StreamName, StreamARN string
	Names                 []string
	TableName             string
	Key, Item             dynamo.Item
	Keys                  []dynamo.Item
	dynamo.KeyCondition
	RequestItems  map[string]json.RawMessage
	TransactItems []map[string]request
}

type tableAccess struct {
	action, table string
	keys          []string
}

func (in request) tableAccesses(action string) []tableAccess {
	var accesses []tableAccess
	for _, step := range in.TransactItems {
		for kind, part := range step { // Put, Update, Delete, Get or ConditionCheck
			accesses = append(accesses, tableAccess{kind + "Item", part.TableName, part.partitionKeys()})
		}
	}
	for _, table := range slices.Sorted(maps.Keys(in.RequestItems)) {
		// A table's part of a batch is an object for reads and a list for writes.
		var reads request
		var writes []map[string]request
		if json.Unmarshal(in.RequestItems[table], &writes) != nil {
			_ = json.Unmarshal(in.RequestItems[table], &reads)
		}
		keys := reads.partitionKeys()
		for _, write := range writes {
			for _, part := range write {
				keys = append(keys, part.partitionKeys()...)
			}
		}
		accesses = append(accesses, tableAccess{action, table, keys})
	}
	if accesses == nil {
		return []tableAccess{{action, in.TableName, in.partitionKeys()}}
	}
	return accesses
}

func (in request) partitionKeys() []string {
	var keys []string
	for _, row := range append(in.Keys, in.Key, in.Item, in.Equalities()) {
		if value, ok := row[settings.LedgerPartitionKey]; ok {
			keys = append(keys, value.S)
		}
	}
	return keys
}
