package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/settings"
)

// foundPrefix starts a queue resource's physical id. The rest of the id is the queue's original visibility timeout.
// If an id lacks the prefix, the resource never changed the queue.
const foundPrefix = "visibility-was-"

// queueSettings describe an existing queue, and the attributes that its consumer needs it to have. ARN and DLQ never change for
// a resource, because they are part of its logical id.
type queueSettings struct {
	ARN, URL, DLQ, Function          string
	VisibilityTimeout, RedrivePolicy string
	// Retention is the queue retention, in seconds, that the consumer's retries and alarms assume.
	Retention int `json:",string"`
}

// queueState holds a queue's current attributes.
type queueState struct {
	visibility, dlq string
	retention       int
}

func (c configurer) readQueue(ctx context.Context, url string) (queueState, error) {
	out, err := c.sqs.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{
		types.QueueAttributeNameVisibilityTimeout, types.QueueAttributeNameRedrivePolicy, types.QueueAttributeNameMessageRetentionPeriod,
	}})
	if err != nil {
		return queueState{}, err
	}
	policy, err := settings.ParseRedrivePolicy(out.Attributes["RedrivePolicy"])
	if err != nil {
		return queueState{}, fmt.Errorf("read the redrive policy of %s: %w", url, err)
	}
	retention, err := strconv.Atoi(out.Attributes["MessageRetentionPeriod"])
	return queueState{out.Attributes["VisibilityTimeout"], policy.DeadLetterTargetARN, retention}, err
}

// configureQueue sets the queue's visibility timeout and redrive policy. The id is empty on creation.
func (c configurer) configureQueue(ctx context.Context, id string, q queueSettings) (string, error) {
	found, err := c.readQueue(ctx, q.URL)
	switch {
	case err != nil:
		return id, err
	case found.dlq != "" && found.dlq != q.DLQ:
		return id, fmt.Errorf("%s already redrives to %s, and Siding does not replace a redrive policy. "+
			"To keep it, adopt that DLQ with `sqs: {arn: %[2]s, dead_letters: true, replay_to: %[1]s}`. Otherwise remove the policy and deploy again",
			q.ARN, found.dlq)
	case found.retention < q.Retention:
		return id, fmt.Errorf("%s keeps messages for %ds and the stage relies on %ds, so SQS could delete one between retries. "+
			"Set `sqs.retention: %[2]ds`, or lengthen the queue's retention", q.ARN, found.retention, q.Retention)
	}
	_, err = c.sqs.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{
		QueueUrl: &q.URL, Attributes: map[string]string{"VisibilityTimeout": q.VisibilityTimeout, "RedrivePolicy": q.RedrivePolicy},
	})
	// A call that failed may still have taken effect, so the id is returned either way.
	return cmp.Or(id, foundPrefix+found.visibility), err
}

// restoreQueue undoes configureQueue before the DLQ is deleted.
// It does not restore an attribute that someone else has changed since.
func (c configurer) restoreQueue(ctx context.Context, id string, q queueSettings) error {
	visibility, changed := strings.CutPrefix(id, foundPrefix)
	if !changed {
		return nil
	}
	now, err := c.readQueue(ctx, q.URL)
	if _, gone := errors.AsType[*types.QueueDoesNotExist](err); gone {
		return nil
	} else if err != nil {
		return err
	}
	// Another consumer has taken the queue over, and may need the same visibility timeout.
	if now.dlq != "" && now.dlq != q.DLQ {
		return nil
	}
	// Leave the queue alone if the consumer still has a mapping on it, as the consumer then needs both attributes.
	// This happens if sqs.configure was turned off, or if an upgrade that added this resource is being rolled back.
	// When a consumer is removed, its mapping is deleted first.
	if reading, err := c.mappings(ctx, q.Function, q.ARN); err != nil || len(reading) > 0 {
		return err
	}
	attributes := map[string]string{}
	if now.dlq == q.DLQ {
		attributes["RedrivePolicy"] = ""
	}
	if now.visibility == q.VisibilityTimeout {
		attributes["VisibilityTimeout"] = visibility
	}
	if len(attributes) == 0 {
		return nil
	}
	_, err = c.sqs.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: &q.URL, Attributes: attributes})
	return err
}
