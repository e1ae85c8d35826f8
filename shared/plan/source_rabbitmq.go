package plan

import (
	"cmp"
	"time"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// maxRabbitMQTimeout is Lambda's limit for a function that reads Amazon MQ.
	maxRabbitMQTimeout = 14 * time.Minute
	amqpsPort          = 5671
	addressWanted      = "the broker's address, such as amqps://b-1a2b3c.mq.eu-west-1.on.aws:5671"
)

var (
	mqBrokerFormat = newFormat(`arn:`+partitionPattern+`:mq:`+regionPattern+`:\d{12}:broker:[\w.~-]{1,50}:b-[\w-]{1,40}`,
		"the ARN of an Amazon MQ broker (arn:aws:mq:REGION:ACCOUNT:broker:NAME:b-ID)")
	addressFormat = newFormat(`amqps://[a-zA-Z0-9][a-zA-Z0-9.-]{0,252}(?::\d{1,5})?`, addressWanted)
	mqQueueFormat = newFormat(`[^\p{C}]{1,255}`, "a queue's name of up to 255 characters")
	// These are the characters that Lambda allows in a mapping's source access configuration.
	virtualHostFormat = newFormat(`[\w/*:+=.@-]{1,200}`, "a virtual host: up to 200 letters, digits and any of _/*:+=.@-")
	credentialsInURL  = newFormat(`.*@.*`, "")
)

// RabbitMQSource is the queue that a consumer reads on Amazon MQ.
type RabbitMQSource struct {
	settings.RabbitMQQueue
	// SecretKeyARN is the customer key that encrypts the secret, if any.
	SecretKeyARN string
	// DeadLetters says that the queue is bound to a dead-letter exchange.
	DeadLetters bool
	Mapping     Mapping
}

var rabbitMQKind = brokerKind{
	key:  "rabbitmq",
	read: (*draft).readRabbitMQ,
	of:   func(c Consumer) (Broker, bool) { return c.RabbitMQ, c.RabbitMQ != nil },
}

// Kind returns message.RabbitMQ.
func (*RabbitMQSource) Kind() message.Source { return message.RabbitMQ }

func (r *RabbitMQSource) addSettings(s *settings.Consumer, at Locations) {
	s.RabbitMQ = &settings.RabbitMQ{DeadLetters: r.DeadLetters}
	if r.DeadLetters {
		s.RabbitMQ.Broker = r.locate(at)
	}
}

func (r *RabbitMQSource) addManifest(c *settings.DeployedConsumer, at Locations) {
	c.RabbitMQ = new(r.locate(at))
}

func (r *RabbitMQSource) locate(at Locations) settings.RabbitMQQueue {
	if at.RabbitMQ != nil {
		return at.RabbitMQ(*r)
	}
	return r.RabbitMQQueue
}

func (*RabbitMQSource) network() brokerNetwork {
	return brokerNetwork{services: []string{"secretsmanager"}}
}

func (d *draft) readRabbitMQ(f *field) sourceTraits {
	s := f.section("broker", "endpoint", "secret", "secret_kms_key", "virtual_host", "queue", "dead_letters", "network")
	r := &RabbitMQSource{
		RabbitMQQueue: settings.RabbitMQQueue{
			BrokerARN:   d.plan.readOwnARN(s["broker"].require(mqBrokerFormat.want), mqBrokerFormat, "Lambda reads only a broker of its own account"),
			SecretARN:   d.plan.readARN(s["secret"].require("the secret that holds the username and password"), secretFormat),
			VirtualHost: cmp.Or(s["virtual_host"].text(virtualHostFormat), "/"),
			Queue:       s["queue"].require("the queue to read").text(mqQueueFormat),
		},
		SecretKeyARN: d.plan.readARN(s["secret_kms_key"], keyFormat),
		DeadLetters:  s["dead_letters"].boolean(false),
		Mapping:      d.readBrokerMapping("Lambda reads a RabbitMQ queue with one invocation at a time"),
	}
	d.RabbitMQ, d.Intake.DeadLetters = r, r.DeadLetters
	traits := sourceTraits{
		mapping:     &r.Mapping,
		invocations: 1,
		maxTimeout:  maxRabbitMQTimeout,
		exclusive:   [3]string{r.BrokerARN, r.VirtualHost, r.Queue},
		conflict:    "its rabbitmq.queue is also that of %s, so each would get only some of the messages",
	}
	if r.DeadLetters {
		s["endpoint"].require(addressWanted + ", to which replays are published")
		traits.useOwnFunction = d.useRabbitDLQ
	}
	if r.Endpoint = readAddress(s["endpoint"]); r.Endpoint == "" {
		traits.missingToPublish = "rabbitmq.endpoint, the address to publish to"
	}
	if !valid(s["dead_letters"]) {
		// dead_letters is invalid, so do not also report a missing handler.
		d.fields["handler"].failed = true
	}
	if network := s["network"]; network.isSet() {
		d.readPollerNetwork(network, network, []string{"lambda", "secretsmanager", "sts"}, []int{amqpsPort}, false)
	}
	return traits
}

func readAddress(f *field) string {
	if f.isSet() && credentialsInURL.pattern().MatchString(f.node.Value) {
		// The error does not quote the value, as errors end up in build logs.
		f.refuse("must not hold a username or a password, which belong in rabbitmq.secret")
		return ""
	}
	return f.text(addressFormat)
}

// useRabbitDLQ gives the consumer Siding's rabbitdlq function, which archives the broker's dead
// letters and publishes replays back to the broker.
func (d *draft) useRabbitDLQ() {
	for _, key := range []string{"handler", "table", "long_delays", "ttl", "rate", "publishes_to", "secrets", "payload_buckets", "glue_schemas"} {
		d.fields[key].forbid("rabbitmq.dead_letters archives each message and runs no handler of yours")
	}
	d.Function.Package = RabbitDLQPackage
	d.Function.Reach.Brokers = []Broker{d.RabbitMQ}
}
