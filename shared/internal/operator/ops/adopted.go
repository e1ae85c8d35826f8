package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// ErrAdopted means that an action needs a consumer's function, but the given name is an adopted DLQ, which has no function.
var ErrAdopted = errors.New("is an adopted DLQ, whose consumer Siding does not run")

const (
	// frameworkWatch is how long a replay watches for failures on a queue with no redrive policy. On such a
	// queue the consumer's framework, not SQS, moves failed messages to the DLQ.
	frameworkWatch = 2 * time.Minute
	// archiveWatch is extra time for the archiver to record a message that came back.
	archiveWatch = 10 * time.Second
)

func (s *Stage) isAdopted(name string) bool {
	return slices.ContainsFunc(s.Consumers, func(c settings.DeployedConsumer) bool { return c.Name == name && c.Adopted })
}

// refuseAdopted returns ErrAdopted if name is an adopted DLQ.
func (s *Stage) refuseAdopted(name string) error {
	if s.isAdopted(name) {
		return fmt.Errorf("%s %w", name, ErrAdopted)
	}
	return nil
}

// lacksReplayTo reports whether name is an adopted DLQ with no queue to replay to.
func (s *Stage) lacksReplayTo(name string) bool {
	c, _ := s.Consumer(name)
	return c.Adopted && c.Queues.Source.URL == ""
}

// redrive describes what a replay_to queue does with a message that keeps failing.
type redrive struct {
	// watch is how long such a message takes to be archived.
	watch time.Duration
	// elsewhere names the queue that the message goes to, if that queue is not the adopted DLQ.
	elsewhere string
}

func (s *Stage) redriveOf(ctx context.Context, c settings.DeployedConsumer) (redrive, error) {
	const visibilityName, policyName = types.QueueAttributeNameVisibilityTimeout, types.QueueAttributeNameRedrivePolicy
	out, err := s.sqs.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &c.Queues.Source.URL, AttributeNames: []types.QueueAttributeName{visibilityName, policyName},
	})
	if err != nil {
		return redrive{}, fmt.Errorf("read the redrive policy of %s: %w", settings.QueueNameOf(c.Queues.Source.ARN), err)
	}
	text := out.Attributes[string(policyName)]
	if text == "" {
		return redrive{watch: frameworkWatch + archiveWatch}, nil
	}
	policy, policyErr := settings.ParseRedrivePolicy(text)
	receives, countErr := policy.MaxReceiveCount.Int64()
	visibility, visibilityErr := strconv.ParseInt(out.Attributes[string(visibilityName)], 10, 64)
	if err := cmp.Or(policyErr, countErr, visibilityErr); err != nil {
		return redrive{}, fmt.Errorf("read the redrive policy of %s: %w", settings.QueueNameOf(c.Queues.Source.ARN), err)
	}
	r := redrive{watch: time.Duration(receives*visibility)*time.Second + archiveWatch}
	if target := settings.QueueNameOf(policy.DeadLetterTargetARN); target != settings.QueueNameOf(c.Queues.DLQ.ARN) {
		r.elsewhere = target
	}
	return r, nil
}

// adoptedNotes returns what an operator should know before replaying an adopted DLQ's letters.
func (s *Stage) adoptedNotes(ctx context.Context, c settings.DeployedConsumer) ([]string, error) {
	r, err := s.redriveOf(ctx, c)
	queue := settings.QueueNameOf(c.Queues.Source.ARN)
	notes := []string{fmt.Sprintf("The letters of %s go to %s, where Siding cannot see them succeed. Once the consumer has read the trial, Siding watches for up to %s and stops if one comes back. The rest are reported as sent.",
		c.Name, queue, r.watch)}
	if s.IsFolder() {
		notes = append(s.folder.replayNotes(c.Queues.Source), notes...)
	}
	if r.elsewhere != "" {
		notes = append(notes, fmt.Sprintf("%s redrives to %s, so a letter that fails again goes there, and will not stop this replay.", queue, r.elsewhere))
	}
	return notes, err
}

// adoptedConsumer returns where an adopted DLQ's letters go. If watch is zero, it is derived from the queue's redrive policy.
func (s *Stage) adoptedConsumer(ctx context.Context, c settings.DeployedConsumer, watch time.Duration) (replay.Consumer, error) {
	r, err := s.redriveOf(ctx, c)
	client := sqsio.Client{API: s.sqs}
	return replay.Consumer{Ordered: c.Queues.Source.FIFO, Adopted: &replay.Adopted{
		Name:  settings.QueueNameOf(c.Queues.Source.ARN),
		Watch: cmp.Or(watch, r.watch),
		Send: func(ctx context.Context, messages []sqsio.Outgoing) []sqsio.Sent {
			return client.Send(ctx, c.Queues.Source.URL, messages)
		},
		Depth: func(ctx context.Context) (sqsio.Depth, error) { return client.Depth(ctx, c.Queues.Source.URL) },
		Unrecorded: func(ctx context.Context) (int, error) {
			dlq, err := client.Depth(ctx, c.Queues.DLQ.URL)
			return dlq.Ready + dlq.InFlight, err
		},
	}}, err
}

// checkOrigin refuses a message that was redriven to an adopted DLQ from a queue other than its replay_to. Queues
// may share a DLQ, and a consumer must not be sent another queue's messages. A folder is exempt, because its
// target queue was chosen for the selected letters.
func (s *Stage) checkOrigin(consumer string, m message.Message) error {
	c, _ := s.Consumer(consumer)
	from, to := settings.QueueNameOf(m.Origin.ARN), settings.QueueNameOf(c.Queues.Source.ARN)
	if !c.Adopted || s.IsFolder() || slices.Contains([]string{"", to, settings.QueueNameOf(c.Queues.DLQ.ARN)}, from) {
		return nil
	}
	return fmt.Errorf("it came from %s, and the replay_to of %s is %s: select letters from that queue only, with --cause, or change replay_to", from, c.Name, to)
}

// adoptedHealth reports the health of the mapping from an adopted DLQ to the archiver, given all of the archiver's mappings.
func adoptedHealth(c settings.DeployedConsumer, archiver []Mapping) Pause {
	m := Mapping{Source: settings.QueueNameOf(c.Queues.DLQ.ARN)}
	if i := slices.IndexFunc(archiver, func(other Mapping) bool { return other.Source == m.Source }); i >= 0 {
		m = archiver[i]
	}
	m.Health = m.health(false)
	return Pause{Health: m.Health, Mappings: []Mapping{m}}
}
