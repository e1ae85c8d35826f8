package notify

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/sns"
)

// SNS implements awsdeps.Topics. It is defined here and not in awsdeps, so that consumers do not link the SNS client.
type SNS struct{ API *sns.Client }

// Publish implements awsdeps.Topics.
func (s SNS) Publish(ctx context.Context, topicARN, subject, byProtocol string) error {
	_, err := s.API.Publish(ctx, &sns.PublishInput{TopicArn: &topicARN, Subject: &subject, Message: &byProtocol, MessageStructure: new("json")})
	if err != nil {
		return fmt.Errorf("publish to %s: %w", topicARN, err)
	}
	return nil
}
