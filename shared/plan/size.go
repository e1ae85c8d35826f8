package plan

import (
	"cmp"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

const (
	maxEnvironmentBytes = 4096
	maxParameterBytes   = 4096
	maxBucketName       = 63
	maxBuildHash        = 64
)

// longestLocations returns the longest Locations that a deploy could produce, for measuring sizes.
func (p *Plan) longestLocations() Locations {
	region := cmp.Or(p.Region, "ap-southeast-99")
	prefix := "https://sqs." + region + ".amazonaws.com.cn/000000000000/"
	return Locations{
		Bucket:         strings.Repeat("b", maxBucketName),
		FailureBucket:  strings.Repeat("b", maxBucketName),
		Table:          p.TableName,
		QueueURLPrefix: prefix,
		TopicARNPrefix: "arn:aws-us-gov:sns:" + region + ":000000000000:",
		Queue: func(q Queue) (arn, url string) {
			return "arn:aws-us-gov:sqs:" + region + ":000000000000:" + q.Name, prefix + q.Name
		},
		Kafka: longestKafkaTopic,
		Stream: func(s StreamSource) string {
			return cmp.Or(s.ARN, "arn:aws-us-gov:dynamodb:"+region+":000000000000:table/"+s.Name+s.Table+"/stream/0000-00-00T00:00:00.000")
		},
	}
}

// environmentSize measures an environment as Lambda does, in JSON.
func environmentSize(env map[string]string) int {
	text, _ := message.Marshal(env) // a map of strings always encodes
	return len(text)
}

// checkSizes refuses an environment or manifest that is too big, which would fail halfway through a
// deploy.
func (l *linker) checkSizes(consumers, publishTo *field) {
	at := l.longestLocations()
	size := func(f Function) int { return environmentSize(l.Environment(f, at, strings.Repeat("0", maxBuildHash))) }
	var lastRoutes *field
	for _, d := range l.drafts {
		if len(d.Routes) > 0 {
			lastRoutes = d.fields["on_dead_letter"]
		}
		if len(d.Function.Name) > maxFunctionName {
			continue
		}
		if total := size(d.Function); total > maxEnvironmentBytes {
			firstSet(d.fields["environment"], d.fields["secrets"], d.fields["publishes_to"], d.fields["payload_buckets"], d.fields["priorities"], d.retry["backoff"], d.at).refuse(
				"makes an environment of %d bytes, of which Siding's own settings take %d, and Lambda allows %d; keep large values in SSM or S3, or publish to fewer targets",
				total, total-environmentSize(d.Function.Environment), maxEnvironmentBytes)
		}
		checkParameter(cmp.Or(d.brokerField, d.at), mustJSON(d.deployed(at)), "shorten its names, or list fewer brokers or masked fields")
	}
	for _, a := range l.adopted {
		checkParameter(a.at, mustJSON(a.deployed(l.Archiver.Name, at)), "list fewer masked fields")
	}
	for _, t := range l.Topics {
		checkParameter(l.topicFields[t.Name], mustJSON(t.target(at)), "give its subscribers fewer routing_keys")
	}
	if total := size(l.Archiver); total > maxEnvironmentBytes && lastRoutes != nil {
		lastRoutes.refuse("the stage's dead-letter handlers give the archiver an environment of %d bytes, and Lambda allows %d; split them between stages",
			total, maxEnvironmentBytes)
	} else if total > maxEnvironmentBytes && valid(consumers) {
		consumers.refuse("the adopted DLQs give the archiver an environment of %d bytes, and Lambda allows %d; shorten their names here, or %s",
			total, maxEnvironmentBytes, TooLargeAdvice)
	}
	if l.Publish != nil {
		if total := size(l.Publish.Function); total > maxEnvironmentBytes {
			publishTo.refuse("makes an environment of %d bytes, and Lambda allows %d; list fewer targets", total, maxEnvironmentBytes)
		}
	}
}

func checkParameter(f *field, value, advice string) {
	if len(value) > maxParameterBytes && valid(f) {
		f.refuse("makes a manifest of %d bytes, and an SSM parameter holds %d; %s", len(value), maxParameterBytes, advice)
	}
}
