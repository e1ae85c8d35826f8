package plan

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// maxOwnClusterBytes is an upper bound on the combined length of the ARN and the address of the stage's own cluster.
	maxOwnClusterBytes = 256
	maxBrokers         = 10
	maxPort            = 65535
	// mskSecretPrefix is the prefix that MSK requires in the name of a SCRAM secret.
	mskSecretPrefix = "AmazonMSK_"
	// topicMakerTimeout leaves time for a new IAM role and a new cluster to become usable.
	topicMakerTimeout = 5 * time.Minute
)

var (
	clusterFormat = newFormat(create+`|arn:`+partitionPattern+`:kafka:`+regionPattern+`:\d{12}:cluster/[\w-]{1,64}/[\w-]+`,
		"the ARN of an MSK cluster (arn:aws:kafka:REGION:ACCOUNT:cluster/NAME/ID), or create")
	brokerFormat = newFormat(`[a-zA-Z0-9](?:[a-zA-Z0-9.-]{0,251}[a-zA-Z0-9])?:\d{1,5}`, "a host and port such as kafka.example.com:9092")
	// IAM matches only the whole ARN, with the six characters that Secrets Manager adds.
	secretFormat = newFormat(`arn:`+partitionPattern+`:secretsmanager:`+regionPattern+`:\d{12}:secret:[\w/+=.@-]+-[a-zA-Z0-9]{6}`,
		"the whole ARN of a secret (arn:aws:secretsmanager:REGION:ACCOUNT:secret:NAME-AbC123)")
)

// mskPorts are the ports on which MSK listens for each authentication method.
var mskPorts = map[settings.KafkaAuth][]int{
	settings.KafkaIAM:      {9098},
	settings.KafkaScram512: {9096},
	settings.KafkaMTLS:     {9094},
	settings.KafkaNone:     {9092, 9094},
}

// Cluster is the MSK Serverless cluster that a stage creates, in a VPC of its own.
type Cluster struct {
	Name string
	// Interfaces are the services that need an interface endpoint in the cluster's VPC.
	Interfaces []string
	// TopicMaker creates the consumers' topics during a deploy.
	TopicMaker Function
}

// readCluster reads which cluster has the topic, and how Lambda's poller connects to it.
func (d *draft) readCluster(s section) {
	cluster, brokers := s["cluster"], s["brokers"]
	switch {
	case cluster.isSet():
		brokers.forbid("MSK gives Lambda the brokers of kafka.cluster")
		s["root_ca"].forbid("MSK's brokers have public certificates")
		if cluster.text(clusterFormat) == create {
			d.readOwnCluster(s)
			return
		}
		if !valid(cluster) {
			return
		}
		d.readMSK(s)
	case brokers.isSet():
		d.readSelfManaged(s)
	default:
		if valid(brokers) {
			cluster.require("the ARN of an MSK cluster, or create for a new one; or give kafka.brokers for a self-managed one")
		}
		return
	}
	s["start"].require(startChoices + ", so that the first deploy neither reruns nor skips records by surprise")
}

func (d *draft) readOwnCluster(s section) {
	d.Kafka.Auth = oneOf(s["auth"], settings.KafkaIAM, settings.KafkaIAM)
	for _, key := range []string{"secret", "secret_kms_key"} {
		s[key].forbid("MSK Serverless takes only IAM")
	}
	s["network"].forbid("the stage creates the cluster's network")
	p := d.plan
	if p.Cluster == nil {
		p.Cluster = &Cluster{
			Name:       settings.StackName(p.Stage),
			TopicMaker: Function{Name: settings.ResourceName(p.Stage, "topics"), Package: TopicMakerPackage, MemoryMB: minMemoryMB, Timeout: topicMakerTimeout},
		}
	}
	p.Cluster.Interfaces = union(p.Cluster.Interfaces, d.Kafka.pollerServices())
}

func (d *draft) readMSK(s section) {
	k := d.Kafka
	k.ClusterARN = d.plan.readOwnARN(s["cluster"], clusterFormat, "Lambda reads another account's cluster only through a managed VPC connection")
	k.Auth = oneOf(s["auth"], settings.KafkaIAM, settings.KafkaIAM, settings.KafkaScram512, settings.KafkaMTLS, settings.KafkaNone)
	d.readSecrets(s)
	if k.Auth == settings.KafkaScram512 && valid(s["secret"]) {
		if !strings.Contains(k.SecretARN, ":secret:"+mskSecretPrefix) {
			s["secret"].refuse("must name a secret that starts with %s, as MSK takes no other for SCRAM", mskSecretPrefix)
		}
		s["secret_kms_key"].require("the key that encrypts the secret, as MSK takes none under the default key")
	}
	d.readNetwork(s, mskPorts[k.Auth])
}

func (d *draft) readSelfManaged(s section) {
	k := d.Kafka
	k.Brokers = s["brokers"].texts(brokerFormat)
	if len(k.Brokers) > maxBrokers {
		s["brokers"].refuse("has %d entries, and Lambda takes at most %d; it finds the rest from those", len(k.Brokers), maxBrokers)
	}
	var ports []int
	for i, broker := range k.Brokers {
		_, digits, _ := net.SplitHostPort(broker)
		port, _ := strconv.Atoi(digits)
		switch {
		case !valid(s["brokers"]):
		case port < 1 || port > maxPort:
			s["brokers"].refuse("has %s, and a port is from 1 to %d", quote(broker), maxPort)
		case slices.Contains(k.Brokers[:i], broker):
			s["brokers"].refuse("has %s twice", quote(broker))
		default:
			ports = append(ports, port)
		}
	}
	k.Auth = oneOf(s["auth"].require("one of none, scram-512, scram-256, mtls"), settings.KafkaNone,
		settings.KafkaNone, settings.KafkaScram512, settings.KafkaScram256, settings.KafkaMTLS)
	k.RootCAARN = d.plan.readARN(s["root_ca"], secretFormat)
	d.readSecrets(s)
	if s["network"].isSet() {
		d.readNetwork(s, ports)
	}
}

func (d *draft) readSecrets(s section) {
	k := d.Kafka
	if !valid(s["auth"]) {
		return
	}
	if k.Auth == settings.KafkaIAM || k.Auth == settings.KafkaNone {
		s["secret"].forbid("kafka.auth is " + string(k.Auth))
		if !s["root_ca"].isSet() {
			s["secret_kms_key"].forbid("there is no secret to decrypt")
			return
		}
	} else {
		k.SecretARN = d.plan.readARN(s["secret"].require("the secret that holds the credentials for "+string(k.Auth)), secretFormat)
	}
	k.SecretKeyARN = d.plan.readARN(s["secret_kms_key"], keyFormat)
}

// pollerServices returns the AWS services that Lambda's poller calls from inside the cluster's VPC. A
// provisioned poller calls them from outside, so it needs none.
func (k KafkaSource) pollerServices() []string {
	switch {
	case k.Provisioned != nil:
		return nil
	case k.SecretARN != "" || k.RootCAARN != "":
		return []string{"lambda", "secretsmanager", "sts"}
	default:
		return []string{"lambda", "sts"}
	}
}

// readNetwork reads the network of an existing cluster, whose brokers listen on ports.
func (d *draft) readNetwork(kafka section, ports []int) {
	k := d.Kafka
	f := kafka["network"].require("the cluster's vpc, subnets and security_groups, so that the stage creates what Lambda's poller needs there; " +
		"or `endpoints: existing` and `rules: existing`")
	if f.isSet() {
		k.Access = d.readPollerNetwork(f, kafka["provisioned"], k.pollerServices(), ports, len(k.Brokers) > 0)
	}
}

// longestKafkaTopic pads the topic's address to the longest that a deploy can give it.
func longestKafkaTopic(k KafkaSource) settings.KafkaTopic {
	if k.OnOwnCluster() {
		k.ClusterARN = strings.Repeat("c", maxOwnClusterBytes)
	}
	return k.KafkaTopic
}
