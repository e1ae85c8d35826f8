package settings

// RabbitMQQueue is what a producer needs to reach a consumer's queue.
type RabbitMQQueue struct {
	Queue       string `json:"queue"`
	VirtualHost string `json:"virtual_host"`
	BrokerARN   string `json:"broker_arn,omitempty"`
	// Endpoint is the broker's amqps:// address. Lambda's poller needs none, so
	// a stage need not give it. On the local stack it is the whole URL.
	Endpoint string `json:"endpoint,omitempty"`
	// SecretARN holds a username and a password, as Lambda's poller reads them.
	SecretARN string `json:"secret_arn,omitempty"`
}

// RabbitMQ holds the settings that only a RabbitMQ consumer has.
type RabbitMQ struct {
	// DeadLetters says that the queue holds the broker's own dead letters,
	// which are archived and not run.
	DeadLetters bool `json:"dead_letters,omitempty"`
	// Broker is where replays are published. It is set only with DeadLetters.
	Broker RabbitMQQueue `json:"broker,omitzero"`
}
