// Topicmaker is the custom resource that creates a topic on a stage's MSK Serverless cluster. It never changes a topic, because
// adding partitions would move keys between partitions. It never deletes a topic, because the topic may hold unread records.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/aws"
)

const (
	// answerTime is reserved before the deadline, to report a failure to CloudFormation.
	answerTime = 20 * time.Second
	// clusterDefault leaves the replication factor to MSK.
	clusterDefault = -1
)

func main() {
	role := aws.Auth{
		AccessKey:    os.Getenv("AWS_ACCESS_KEY_ID"),
		SecretKey:    os.Getenv("AWS_SECRET_ACCESS_KEY"),
		SessionToken: os.Getenv("AWS_SESSION_TOKEN"),
	}
	m := maker{signIn: []kgo.Opt{kgo.DialTLS(), kgo.SASL(role.AsManagedStreamingIAMMechanism())}, pause: 5 * time.Second}
	lambda.Start(cfn.LambdaWrap(m.handle))
}

type maker struct {
	signIn []kgo.Opt
	// pause is the wait between tries.
	pause time.Duration
}

func (m maker) handle(ctx context.Context, event cfn.Event) (id string, _ map[string]any, _ error) {
	if event.RequestType == cfn.RequestDelete {
		return event.PhysicalResourceID, nil, nil
	}
	// CloudFormation gives every property as text.
	property := func(name string) string { return fmt.Sprint(event.ResourceProperties[name]) }
	topic := property("Topic")
	partitions, err := strconv.ParseInt(property("Partitions"), 10, 32)
	if err != nil {
		return topic, nil, fmt.Errorf("read Partitions: %w", err)
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-answerTime))
		defer cancel()
	}
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(strings.Split(property("Brokers"), ",")...)}, m.signIn...)...)
	if err != nil {
		return topic, nil, err
	}
	defer client.Close()
	return topic, nil, m.create(ctx, kadm.NewClient(client), topic, int32(partitions))
}

// create retries until the deadline, as a new cluster's DNS name and a new IAM policy take time to
// propagate.
func (m maker) create(ctx context.Context, admin *kadm.Client, topic string, partitions int32) error {
	var cause error
	for {
		_, err := admin.CreateTopic(ctx, partitions, clusterDefault, nil, topic)
		if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
		// Keep the last error from before the deadline, which says more than the timeout does.
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("create topic %s: %w", topic, cause)
		case <-time.After(m.pause):
		}
	}
}
