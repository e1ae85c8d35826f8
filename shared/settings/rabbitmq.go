package settings

// RabbitMQQueue is what a producer needs to reach a consumer's queue.
type RabbitMQQueue struct {
	Queue       string `json:"queue"`
	VirtualHost string `json:"virtual_host"`
	BrokerARN   string `json:"broker_arn,omitempty"`
	// Endpoint is the broker's amqps:// address. It may be empty, as Lambda's poller does not need it.
	// On the local stack it is the whole URL.
	Endpoint string `json:"endpoint,omitempty"`
	// SecretARN is the secret that holds the username and password, in the format that Lambda's poller reads.
	SecretARN string `json:"secret_arn,omitempty"`
}

// RabbitMQ holds the settings that only a RabbitMQ consumer has.
type RabbitMQ struct {
	// DeadLetters is true if the queue holds messages that the broker itself dead-lettered. They are archived, and no handler
	// runs.
	DeadLetters bool `json:"dead_letters,omitempty"`
	// Broker is where replays are published. It is set only with DeadLetters.
	Broker RabbitMQQueue `json:"broker,omitzero"`
}
