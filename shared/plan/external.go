package plan

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/siding-dlq/siding/shared/settings"
)

// External lists the queues, topics and buckets that a stage file names and a deploy does not create.
// The local stack creates them, so that a handler finds them there too. Each name is listed once.
type External struct {
	// Queues names the queues in grants. It leaves out queues that need a redrive policy. QueuesOf lists a consumer's sqs.arn,
	// and Plan.Adopted lists each adopted DLQ and its replay_to.
	Queues []string
	// Topics are the topics in subscribe and in grants. They have no Name, and may have no Subscriptions.
	Topics []Topic
	// Buckets names the buckets in payload_buckets and in grants.
	Buckets []string
}

// External returns what the stage uses and does not own. It leaves out a name with a wildcard.
func (p *Plan) External() (e External) {
	// known holds the resources that the stage creates or that are already listed, by service and name.
	known := map[[2]string]bool{}
	add := func(service, name string) (isNew bool) {
		key := [2]string{service, name}
		isNew, known[key] = !known[key], true
		return isNew
	}
	for _, t := range p.Topics {
		add("sns", t.ResourceName)
	}
	for _, t := range p.ExistingTopics {
		if add("sns", t.ResourceName) {
			e.Topics = append(e.Topics, t)
			continue
		}
		// Two accounts may have topics with the same name. On the local stack those are one topic.
		same := &e.Topics[slices.IndexFunc(e.Topics, func(other Topic) bool { return other.ResourceName == t.ResourceName })]
		same.Subscriptions = slices.Concat(same.Subscriptions, t.Subscriptions)
	}
	for _, a := range p.Adopted {
		add("sqs", a.DLQ.Name)
		add("sqs", a.ReplayTo.Name)
	}
	var granted []string
	for _, c := range p.Consumers {
		for _, q := range p.QueuesOf(c) {
			add("sqs", q.Name)
		}
		for _, g := range c.Function.Grants {
			granted = append(granted, g.Resources...)
		}
		e.Buckets = append(e.Buckets, c.Function.PayloadBuckets...)
	}
	for _, resource := range granted {
		parsed, _ := arn.Parse(resource) // "*" gives no service
		name, _, _ := strings.Cut(parsed.Resource, "/")
		switch service := parsed.Service; {
		case strings.ContainsAny(name, "*?$:") || !add(service, name):
		case service == "sqs":
			e.Queues = append(e.Queues, name)
		case service == "sns":
			e.Topics = append(e.Topics, Topic{ARN: resource, ResourceName: name, FIFO: settings.IsFIFO(name)})
		case service == "s3" && parsed.AccountID == "": // an access point's ARN has an account
			e.Buckets = append(e.Buckets, name)
		}
	}
	e.Buckets = union(nil, e.Buckets)
	return e
}
