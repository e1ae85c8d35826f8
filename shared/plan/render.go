package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/settings"
)

// Locations holds the names, ARNs and URLs that are known only when resources are created. CDK or the
// local stack fills it in; in CDK its strings are tokens.
type Locations struct {
	Bucket string
	Table  string
	// FailureBucket is needed only if the plan has one.
	FailureBucket string
	// Queue returns the ARN and URL of one of the plan's queues.
	Queue func(Queue) (arn, url string)
	// A queue's URL is QueueURLPrefix plus its name. A topic's ARN is TopicARNPrefix plus its ResourceName.
	QueueURLPrefix, TopicARNPrefix string
	// Kafka, if set, returns a topic's actual address: on the cluster that the stage creates, or on the
	// local stack's broker.
	Kafka func(KafkaSource) settings.KafkaTopic
	// RabbitMQ, if set, returns a queue's address on the local stack's broker.
	RabbitMQ func(RabbitMQSource) settings.RabbitMQQueue
	// Stream, if set, returns the ARN that the mapping of a Kinesis or DynamoDB stream reads.
	Stream func(StreamSource) string
}

// Environment returns the whole environment of one of the plan's Functions. The build argument is a short hash of its binary.
func (p *Plan) Environment(f Function, at Locations, build string) map[string]string {
	env := map[string]string{settings.EnvRelease: settings.Release}
	if i := slices.IndexFunc(p.Consumers, func(c Consumer) bool { return c.Function.Name == f.Name }); i >= 0 {
		c := p.Consumers[i]
		env[settings.EnvSettings], env[settings.EnvBuild] = mustJSON(p.ConsumerSettings(c, at)), build
		if c.Table != nil {
			env[settings.EnvTable] = c.Table.Name
		}
	} else {
		switch f.Package {
		case ArchiverPackage:
			env[settings.EnvSettings] = mustJSON(p.ArchiverSettings(at))
		case TimerPackage:
			env[settings.EnvSettings] = mustJSON(p.TimerSettings(at))
		case PublishPackage:
			env[settings.EnvSettings] = mustJSON(p.Publish.Publish)
		}
	}
	if len(f.Reach.Targets) > 0 {
		env[settings.EnvTargets] = mustJSON(p.Targets(f.Reach.Targets, at))
	}
	if len(f.Secrets) > 0 {
		stored := map[string]settings.Secret{}
		for _, secret := range f.Secrets {
			stored[secret.Name] = secret.Secret
		}
		env[settings.EnvSecrets] = mustJSON(stored)
	}
	maps.Copy(env, f.handlerEnvironment())
	return env
}

// LocalEnvironment is like Environment, but for the local stack.
// It holds the secrets' local values in place of their locations in AWS, so that nothing reads a real secret.
func (p *Plan) LocalEnvironment(f Function, at Locations, build string) map[string]string {
	env := p.Environment(f, at, build)
	delete(env, settings.EnvSecrets)
	maps.Copy(env, f.TestEnvironment())
	return env
}

// TestEnvironment returns the variables that f's handler needs in a unit test: the user's variables, the payload buckets and
// the secrets' local values.
func (f Function) TestEnvironment() map[string]string {
	env := f.handlerEnvironment()
	for _, secret := range f.Secrets {
		if secret.Local != "" {
			env[settings.EnvLocalSecret+secret.Name] = secret.Local
		}
	}
	return env
}

// handlerEnvironment returns the variables that are the same wherever f runs.
func (f Function) handlerEnvironment() map[string]string {
	env := map[string]string{}
	if len(f.PayloadBuckets) > 0 {
		env[settings.EnvPayloadBuckets] = strings.Join(f.PayloadBuckets, ",")
	}
	maps.Copy(env, f.Environment)
	return env
}

// Targets returns the addresses and limits that a publisher needs for the named consumers and topics.
func (p *Plan) Targets(names []string, at Locations) settings.Targets {
	targets := settings.Targets{Stage: p.Stage, Bucket: at.Bucket, ByName: map[string]settings.Target{}}
	for _, name := range names {
		if c, ok := p.Consumer(name); ok {
			targets.ByName[name] = c.deployed(at).Target()
		} else if t := p.topicOf(name); t != nil {
			targets.ByName[name] = t.target(at)
		}
	}
	return targets
}

// ConsumerSettings returns the settings of c's function.
func (p *Plan) ConsumerSettings(c Consumer, at Locations) settings.Consumer {
	s := settings.Consumer{Name: c.Name, Stage: p.stage(at), Queues: c.queues(at), Handling: c.Handling, PassesOnLetters: len(c.Routes) > 0}
	if broker := c.Broker(); broker != nil {
		broker.addSettings(&s, at)
	}
	return s
}

// ArchiverSettings returns the settings of the archiver.
func (p *Plan) ArchiverSettings(at Locations) settings.Archiver {
	s := settings.Archiver{Stage: p.wholeStage(at), Notify: settings.Notify{TopicARN: p.AlarmTopic.ARN(at), CauseText: p.AlarmTopic.CauseText}}
	s.Adopted = collect(p.Adopted, AdoptedDLQ.forArchiver)
	s.HeldIn, s.Routes, s.QueueURLPrefix = map[string]string{}, map[string][]settings.Route{}, at.QueueURLPrefix
	for _, c := range p.Consumers {
		if c.Broker() != nil {
			s.BrokerConsumers = append(s.BrokerConsumers, c.Name)
		}
		if q, holds := c.HeldIn(); holds {
			s.HeldIn[c.Name] = q.Name
		}
		if len(c.Routes) > 0 {
			s.Routes[c.Name] = c.Routes
		}
	}
	if p.Watcher != nil {
		s.BrokerConsumers = append(s.BrokerConsumers, settings.WatcherName)
	}
	return s
}

// HeldIn returns the queue in which the consumer's messages wait during an outage, and whether the consumer has a brake.
func (c Consumer) HeldIn() (_ Queue, holds bool) {
	if c.SQS != nil && c.Retry.FIFO {
		return c.SQS.Queue, c.Handling.Retry.Brake > 0
	}
	return c.Retry, c.Handling.Retry.Brake > 0
}

// TimerSettings returns the settings of the timer function.
func (p *Plan) TimerSettings(at Locations) settings.Timer {
	return settings.Timer{Stage: p.Stage, Bucket: at.Bucket, QueueURLPrefix: at.QueueURLPrefix}
}

// Parameters returns all of the stage's SSM parameters, by name.
func (p *Plan) Parameters(at Locations) map[string]string {
	parameters := map[string]string{settings.StageParameter(p.Stage): mustJSON(p.wholeStage(at))}
	for _, c := range p.Consumers {
		parameters[settings.ConsumerParameter(p.Stage, c.Name)] = mustJSON(c.deployed(at))
	}
	for _, a := range p.Adopted {
		parameters[settings.ConsumerParameter(p.Stage, a.Name)] = mustJSON(a.deployed(p.Archiver.Name, at))
	}
	for _, t := range p.Topics {
		parameters[settings.TopicParameter(p.Stage, t.Name)] = mustJSON(t.target(at))
	}
	return parameters
}

func (t Topic) target(at Locations) settings.Target {
	return settings.Target{TopicARN: at.TopicARNPrefix + t.ResourceName, Intake: t.Intake}
}

func (c Consumer) deployed(at Locations) settings.DeployedConsumer {
	deployed := settings.DeployedConsumer{
		Name:        c.Name,
		Function:    c.Function.Name,
		Queues:      c.queues(at),
		Archived:    c.ArchiveMapping != nil,
		TTL:         c.Handling.TTL,
		Rate:        c.Handling.Rate,
		Intake:      c.Intake,
		Formerly:    c.Formerly,
		StrictOrder: c.Handling.StrictOrder,
		Mask:        c.Mask,
		MasksFrom:   c.MasksFrom,
	}
	if broker := c.Broker(); broker != nil {
		broker.addManifest(&deployed, at)
	}
	return deployed
}

func (p *Plan) stage(at Locations) settings.Stage {
	return settings.Stage{Name: p.Stage, Bucket: at.Bucket, Table: at.Table, LetterDays: p.Archive.ExpireDays}
}

// wholeStage is like stage, but adds the fields that only the archiver and the CLI need.
func (p *Plan) wholeStage(at Locations) settings.Stage {
	s := p.stage(at)
	if p.HasFailureBucket() {
		s.FailureBucket = at.FailureBucket
	}
	return s
}

func (at Locations) locate(q Queue) settings.Queue {
	arn, url := at.Queue(q)
	return settings.Queue{ARN: arn, URL: url, FIFO: q.FIFO, Retention: q.Retention}
}

func (c Consumer) queues(at Locations) settings.Queues {
	locate := at.locate
	queues := settings.Queues{Retry: locate(c.Retry), DLQ: locate(c.DLQ), Pack: c.Pack}
	if c.Pack > 1 {
		queues.BatchSize = c.batchSize
	}
	if c.SQS != nil {
		queues.Source = locate(c.SQS.Queue)
	}
	if c.Timer != nil {
		queues.Timer = locate(*c.Timer)
	}
	for _, level := range c.levels() {
		if queues.Levels == nil {
			queues.Levels = map[string]settings.Queue{}
		}
		queues.Levels[level.Priority] = locate(level.Queue)
	}
	return queues
}

// mustJSON encodes settings, which hold nothing that can fail to encode.
func mustJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}
