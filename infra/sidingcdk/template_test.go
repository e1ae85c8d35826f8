package sidingcdk_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	typeQueue        = "AWS::SQS::Queue"
	typeStream       = "AWS::Kinesis::Stream"
	typeBucket       = "AWS::S3::Bucket"
	typeTable        = "AWS::DynamoDB::Table"
	typeTopic        = "AWS::SNS::Topic"
	typeFunction     = "AWS::Lambda::Function"
	typeMapping      = "AWS::Lambda::EventSourceMapping"
	typeLogGroup     = "AWS::Logs::LogGroup"
	typePolicy       = "AWS::IAM::Policy"
	typeAlarm        = "AWS::CloudWatch::Alarm"
	typeManaged      = "AWS::IAM::ManagedPolicy"
	typeSubscription = "AWS::SNS::Subscription"
	typeCluster      = "AWS::MSK::ServerlessCluster"
	typeCustom       = "AWS::CloudFormation::CustomResource"
)

// template is a stack's template as it would be once deployed: each reference
// is replaced by its value, so that tests compare plain names and ARNs.
type template struct {
	Resources map[string]resource
	Outputs   map[string]struct{ Value any }
	place
}

type resource struct {
	id                                  string
	Type                                string
	Properties                          map[string]any
	DependsOn                           []string
	DeletionPolicy, UpdateReplacePolicy string
	Metadata                            map[string]any
	// tags is the property Tags, which is kept apart as nearly every type of resource can have it.
	tags any
}

// place is what CloudFormation would choose.
type place struct{ account, region, bucket string }

func (p place) arn(service, name string) string {
	return strings.Join([]string{"arn:aws", service, p.region, p.account, name}, ":")
}

func (p place) queueURL(name string) string {
	return "https://sqs." + p.region + ".amazonaws.com/" + p.account + "/" + name
}

func readTemplate(file string, at place) (template, error) {
	raw := template{place: at}
	text, err := os.ReadFile(file)
	if err != nil {
		return raw, err
	}
	if err := json.Unmarshal(text, &raw); err != nil {
		return raw, err
	}
	resolved := template{Resources: map[string]resource{}, Outputs: raw.Outputs, place: at}
	for id, r := range raw.Resources {
		r.id, r.Properties = id, raw.resolve(r.Properties).(map[string]any)
		r.tags = r.Properties["Tags"]
		delete(r.Properties, "Tags")
		resolved.Resources[id] = r
	}
	for id, output := range raw.Outputs {
		output.Value = raw.resolve(output.Value)
		resolved.Outputs[id] = output
	}
	return resolved, nil
}

func (tpl template) resolve(value any) any {
	switch v := value.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = tpl.resolve(item)
		}
		return list
	case map[string]any:
		if id, ok := v["Ref"].(string); ok {
			return tpl.ref(id)
		}
		if args, ok := v["Fn::GetAtt"].([]any); ok && args[1] == "Arn" {
			return tpl.arnOf(args[0].(string))
		}
		if args, ok := v["Fn::GetAtt"].([]any); ok {
			return fmt.Sprint(args[0], ".", args[1])
		}
		if args, ok := v["Fn::Split"].([]any); ok {
			return strings.Split(tpl.resolve(args[1]).(string), args[0].(string))
		}
		if args, ok := v["Fn::Select"].([]any); ok {
			if parts, known := tpl.resolve(args[1]).([]string); known {
				return parts[int(args[0].(float64))]
			}
		}
		if args, ok := v["Fn::Join"].([]any); ok {
			return strings.Join(texts(tpl.resolve(args[1])), args[0].(string))
		}
		object := map[string]any{}
		for key, item := range v {
			object[key] = tpl.resolve(item)
		}
		return object
	}
	return value
}

func (tpl template) ref(id string) string {
	pseudo := map[string]string{
		"AWS::AccountId": tpl.account, "AWS::Region": tpl.region, "AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com",
	}
	switch r := tpl.Resources[id]; r.Type {
	case "":
		return pseudo[id]
	case typeQueue:
		return tpl.queueURL(r.name())
	case typeBucket:
		if strings.Contains(id, "Failures") {
			return "failures"
		}
		return tpl.bucketName(r)
	case typeTopic:
		return tpl.arn("sns", r.name())
	default:
		r.id = id
		return r.name()
	}
}

func (tpl template) bucketName(r resource) string {
	name, _ := r.Properties["BucketName"].(string)
	return cmp.Or(name, tpl.bucket)
}

func (tpl template) arnOf(id string) string {
	switch tpl.Resources[id].Type {
	case typeQueue:
		return tpl.arn("sqs", tpl.Resources[id].name())
	case typeBucket:
		return "arn:aws:s3:::" + tpl.ref(id)
	case typeTable:
		return tpl.arn("dynamodb", "table/"+tpl.ref(id))
	case typeStream:
		return tpl.arn("kinesis", "stream/"+tpl.Resources[id].Properties["Name"].(string))
	case typeCluster:
		return tpl.arn("kafka", "cluster/"+tpl.Resources[id].Properties["ClusterName"].(string)+"/id")
	case typeFunction:
		return tpl.arn("lambda", "function:"+tpl.ref(id))
	case typeLogGroup:
		return tpl.arn("logs", "log-group:"+tpl.ref(id)+":*")
	default:
		return tpl.ref(id)
	}
}

// name is the resource's own name, or its logical id if it has none.
func (r resource) name() string {
	for _, property := range []string{r.Type[strings.LastIndex(r.Type, ":")+1:] + "Name", "Name"} {
		if name, ok := r.Properties[property].(string); ok && r.Type != typePolicy {
			return name
		}
	}
	return r.id
}

func (tpl template) all(resourceType string) (found []resource) {
	for _, r := range tpl.Resources {
		if r.Type == resourceType {
			found = append(found, r)
		}
	}
	return found
}

// where returns the resources whose property is, or is a list that holds, the value.
func (tpl template) where(resourceType, property, value string) (found []resource) {
	for _, r := range tpl.all(resourceType) {
		if slices.Contains(texts(r.Properties[property]), value) {
			found = append(found, r)
		}
	}
	return found
}

func (tpl template) named(t *testing.T, resourceType, name string) resource {
	t.Helper()
	others := func(r resource) bool { return r.name() != name }
	return only(t, slices.DeleteFunc(tpl.all(resourceType), others))
}

func (tpl template) output(t *testing.T, idPart string) string {
	t.Helper()
	for id, output := range tpl.Outputs {
		if strings.Contains(id, idPart) {
			return output.Value.(string)
		}
	}
	require.FailNow(t, "no such output", idPart)
	return ""
}

func only(t *testing.T, resources []resource) resource {
	t.Helper()
	require.Len(t, resources, 1)
	return resources[0]
}

// texts reads a value that may be one string or a list of them.
func texts(value any) []string {
	list, ok := value.([]any)
	if !ok && value != nil {
		list = []any{value}
	}
	var all []string
	for _, item := range list {
		all = append(all, fmt.Sprint(item))
	}
	return all
}

func toJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func decode[T any](t *testing.T, value any) (typed T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(toJSON(t, value)), &typed))
	return typed
}
