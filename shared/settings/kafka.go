package settings

// Kafka holds the settings that only a Kafka consumer has.
type Kafka struct {
	// Ordered keeps each key's records in order through their retries.
	Ordered bool `json:"ordered"`
	// Provisioned reports whether the mapping honours a partial batch response. An on-demand mapping
	// ignores one, and would commit the failed records.
	Provisioned bool `json:"provisioned"`
}

// KafkaAuth is a way to authenticate to a cluster.
type KafkaAuth string

// The authentication methods. Their secrets use the format that Lambda's poller reads.
const (
	KafkaNone     KafkaAuth = "none"
	KafkaIAM      KafkaAuth = "iam"
	KafkaScram512 KafkaAuth = "scram-512"
	KafkaScram256 KafkaAuth = "scram-256"
	KafkaMTLS     KafkaAuth = "mtls"
)

// KafkaTopic is what a producer needs to reach a consumer's topic.
type KafkaTopic struct {
	Topic   string `json:"topic"`
	GroupID string `json:"group_id"`
	// Brokers is empty for MSK, whose brokers are looked up from ClusterARN.
	Brokers    []string  `json:"brokers,omitempty"`
	ClusterARN string    `json:"cluster_arn,omitempty"`
	Auth       KafkaAuth `json:"auth"`
	// SecretARN holds the SCRAM or mTLS credentials, and RootCAARN a private CA.
	SecretARN string `json:"secret_arn,omitempty"`
	RootCAARN string `json:"root_ca_arn,omitempty"`
}
