package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// publishTimeout leaves time to connect to a broker after a cold start.
const publishTimeout = 30 * time.Second

func (l *linker) readPublishesTo(d *draft) {
	f := d.fields["publishes_to"]
	if !d.Intake.DeadLetters {
		d.Function.Reach = l.readTargets(f)
	}
	switch reach := d.Function.Reach; {
	case !valid(f, d.fields["vpc"]):
	case slices.ContainsFunc(reach.Brokers, onOwnCluster):
		f.refuse("names a consumer on the stage's own cluster, whose network only the publish function can join")
	default:
		checkNetwork(f, d.Function, d.endpoints)
	}
}

// readPublish reads the publish function, and returns the field that lists its targets.
func (l *linker) readPublish(f *field) *field {
	if !f.isSet() {
		return f
	}
	s := f.section("to", "default", "memory", "vpc")
	to := s["to"].require("the consumers and topics that requests may reach")
	l.Publish = &Publish{Function: Function{
		Name:     settings.ResourceName(l.Stage, "publish"),
		Package:  PublishPackage,
		MemoryMB: s["memory"].integer(defaultMemoryMB, minMemoryMB, maxMemoryMB),
		Timeout:  publishTimeout,
		Reach:    l.readTargets(to),
	}}
	function := &l.Publish.Function
	reach := function.Reach
	if len(reach.Targets) == 0 && valid(to) {
		to.refuse("needs a list of one or more consumers or topics")
	}
	if !valid(to) {
		return to
	}
	if len(reach.Targets) == 1 {
		l.Publish.Default = reach.Targets[0]
	}
	l.Publish.Default = oneOf(s["default"], l.Publish.Default, reach.Targets...)

	if function.InCluster = slices.ContainsFunc(reach.Brokers, onOwnCluster); function.InCluster {
		s["vpc"].forbid("the function joins the network of the stage's own cluster")
		if slices.ContainsFunc(reach.Brokers, func(b Broker) bool { return !onOwnCluster(b) }) {
			to.refuse("names the stage's own cluster and another broker, which cannot be reached from that cluster's network")
		}
		l.Cluster.Interfaces = union(l.Cluster.Interfaces, reach.services())
		return to
	}
	var endpoints *Endpoints
	if function.VPC, endpoints = l.readVPC(s["vpc"], true); valid(s["vpc"]) {
		checkNetwork(to, *function, endpoints)
	}
	return to
}

// readTargets reads a list of consumers and topics.
func (l *linker) readTargets(f *field) (r Reach) {
	known := slices.Concat(l.consumerNames(), l.topicNames())
	for _, item := range f.names() {
		name := oneOf(item, "", known...)
		if slices.Contains(r.Targets, name) {
			item.refuse("%s is listed twice", quote(name))
		}
		switch d := l.draftOf(name); {
		case !valid(item):
			continue
		case d == nil:
			r.Topics = append(r.Topics, l.topicOf(name).ResourceName)
		case d.Intake.DeadLetters:
			item.refuse("cannot be %s, whose queue is for the broker's own dead letters", quote(name))
		case d.Stream != nil && d.Stream.Source == message.DynamoDB:
			item.refuse("cannot be %s, which reads a table's changes; write to the table instead", quote(name))
		case d.brokerField != nil && !valid(d.brokerField):
		// The broker's settings are invalid, which has already been reported.
		case d.missingToPublish != "":
			item.refuse("needs consumers.%s.%s", name, d.missingToPublish)
		default:
			r.add(d.Consumer)
		}
		r.Targets = append(r.Targets, name)
	}
	return r
}

func (r *Reach) add(c Consumer) {
	if broker := c.Broker(); broker != nil {
		r.Brokers = append(r.Brokers, broker)
		slices.SortStableFunc(r.Brokers, func(a, b Broker) int { return cmp.Compare(a.Kind(), b.Kind()) })
	} else {
		r.addSQS(c)
	}
}

func onOwnCluster(b Broker) bool { return b.network().ownCluster }

// services returns the AWS services that need an interface endpoint in a VPC with no other route.
func (r Reach) services() (needed []string) {
	if len(r.Send) > 0 {
		needed = append(needed, "sqs")
	}
	if len(r.Topics) > 0 {
		needed = append(needed, "sns")
	}
	for _, b := range r.Brokers {
		needed = union(needed, b.network().services)
	}
	return needed
}

// checkNetwork checks that a function can reach the targets that f lists. If the stage creates VPC endpoints for the function, it
// also adds the endpoints that those targets need.
func checkNetwork(f *field, function Function, created *Endpoints) {
	for _, b := range function.Reach.Brokers {
		if private := b.network().private; private != "" && function.VPC == nil {
			f.refuse("names %s, so this function needs a vpc of its own", private)
			break
		}
	}
	if created != nil {
		created.addInterfaces(function.VPC.SubnetIDs, function.Reach.services()...)
	}
}

// ReachOfAll returns a Reach with every consumer and topic that can be published to.
func (p *Plan) ReachOfAll() (r Reach) {
	for _, c := range p.Consumers {
		if !c.Intake.DeadLetters {
			r.Targets = append(r.Targets, c.Name)
			r.add(c)
		}
	}
	for _, t := range p.Topics {
		r.Targets, r.Topics = append(r.Targets, t.Name), append(r.Topics, t.ResourceName)
	}
	return r
}
