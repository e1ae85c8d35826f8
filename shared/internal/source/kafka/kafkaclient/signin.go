package kafkaclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/siding-dlq/siding/shared/settings"
)

// secret has the fields of every secret that Lambda's poller reads.
type secret struct {
	Username           string `json:"username"`
	Password           string `json:"password"`
	Certificate        string `json:"certificate"`
	PrivateKey         string `json:"privateKey"`
	PrivateKeyPassword string `json:"privateKeyPassword"`
}

// signIn returns the options for TLS and for the topic's credentials.
func signIn(ctx context.Context, cfg aws.Config, topic settings.KafkaTopic) ([]kgo.Opt, error) {
	transport := &tls.Config{MinVersion: tls.VersionTLS12}
	var mechanisms []sasl.Mechanism
	var err error
	switch topic.Auth {
	case settings.KafkaNone:
	case settings.KafkaIAM:
		mechanisms = append(mechanisms, iam(cfg.Credentials))
	case settings.KafkaScram256, settings.KafkaScram512:
		err = withSecret(ctx, cfg, topic.SecretARN, func(s secret) error {
			mechanism, err := s.scram(topic.Auth)
			mechanisms = append(mechanisms, mechanism)
			return err
		})
	case settings.KafkaMTLS:
		err = withSecret(ctx, cfg, topic.SecretARN, func(s secret) error { return s.setClientCertificate(transport) })
	default:
		err = fmt.Errorf("this release cannot sign in to Kafka with auth %q", topic.Auth)
	}
	if err == nil && topic.RootCAARN != "" {
		err = withSecret(ctx, cfg, topic.RootCAARN, func(s secret) error { return s.setRootCA(transport) })
	}
	return []kgo.Opt{kgo.DialTLSConfig(transport), kgo.SASL(mechanisms...)}, err
}

// iam returns the MSK IAM mechanism. It gets credentials at each sign-in, as they expire.
func iam(provider aws.CredentialsProvider) sasl.Mechanism {
	return mskiam.ManagedStreamingIAM(func(ctx context.Context) (mskiam.Auth, error) {
		c, err := provider.Retrieve(ctx)
		// The default user agent would give away the machine's name.
		return mskiam.Auth{AccessKey: c.AccessKeyID, SecretKey: c.SecretAccessKey, SessionToken: c.SessionToken, UserAgent: "siding"}, err
	})
}

// withSecret reads a secret and passes it to use. No error quotes the secret's value.
func withSecret(ctx context.Context, cfg aws.Config, arn string, use func(secret) error) error {
	out, err := secretsmanager.NewFromConfig(cfg).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &arn})
	var s secret
	if err == nil && json.Unmarshal([]byte(aws.ToString(out.SecretString)), &s) != nil {
		err = errors.New("it is not a JSON object of strings")
	}
	if err == nil {
		err = use(s)
	}
	if err != nil {
		return fmt.Errorf("read the secret %s: %w", arn, err)
	}
	return nil
}

func (s secret) scram(auth settings.KafkaAuth) (sasl.Mechanism, error) {
	user := scram.Auth{User: s.Username, Pass: s.Password}
	switch {
	case s.Username == "" || s.Password == "":
		return nil, errors.New("it needs a username and a password")
	case auth == settings.KafkaScram256:
		return user.AsSha256Mechanism(), nil
	default:
		return user.AsSha512Mechanism(), nil
	}
}

func (s secret) setClientCertificate(transport *tls.Config) error {
	if s.PrivateKeyPassword != "" {
		return errors.New("its privateKey is encrypted, which only Lambda's poller can read: store the key without a privateKeyPassword")
	}
	pair, err := tls.X509KeyPair([]byte(s.Certificate), []byte(s.PrivateKey))
	if err != nil {
		return fmt.Errorf("it needs a certificate and its privateKey, in PEM: %w", err)
	}
	transport.Certificates = []tls.Certificate{pair}
	return nil
}

func (s secret) setRootCA(transport *tls.Config) error {
	transport.RootCAs = x509.NewCertPool()
	if !transport.RootCAs.AppendCertsFromPEM([]byte(s.Certificate)) {
		return errors.New("it needs a certificate, in PEM")
	}
	return nil
}
