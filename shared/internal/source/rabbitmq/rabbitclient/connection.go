package rabbitclient

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	dialWithin  = 15 * time.Second
	closeWithin = time.Second
)

// Connection is an AMQP connection whose socket can be closed directly. That is the only way to end a
// call to a broker that does not answer.
type Connection struct {
	*amqp.Connection
	socket net.Conn
}

// Cut closes the socket at once, which also ends every call that is waiting on the connection.
func (c *Connection) Cut() { _ = c.socket.Close() }

// Close closes the connection cleanly, or cuts it if the broker does not answer in time.
func (c *Connection) Close() {
	defer time.AfterFunc(closeWithin, c.Cut).Stop()
	_ = c.Connection.Close()
}

// ParseURL reads a broker's URL. Its error does not quote the URL, which may hold a password.
func ParseURL(url string) (amqp.URI, error) {
	uri, err := amqp.ParseURI(url)
	if err != nil {
		return uri, errors.New("the broker's URL is not amqp[s]://[USER:PASSWORD@]HOST[:PORT][/VHOST], with reserved characters percent-encoded")
	}
	return uri, nil
}

// Dial connects to q's broker. If q has a secret, Dial reads it with cfg and signs in with it. Otherwise it signs in as the
// user in the endpoint's URL. The context limits only the dialling, not the connection's life.
func Dial(ctx context.Context, cfg aws.Config, q settings.RabbitMQQueue) (*Connection, error) {
	if q.Endpoint == "" {
		return nil, ErrNoEndpoint
	}
	uri, err := ParseURL(q.Endpoint)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialWithin)
	defer cancel()
	config := amqp.Config{Vhost: q.VirtualHost, Properties: amqp.NewConnectionProperties()}
	config.Properties.SetClientConnectionName("siding")
	if q.SecretARN != "" {
		user, err := readUser(ctx, cfg, q.SecretARN)
		if err != nil {
			return nil, fmt.Errorf("read the secret %s: %w", q.SecretARN, err)
		}
		config.SASL = []amqp.Authentication{user}
	}
	address := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
	c := &Connection{}
	if c.socket, err = new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
		stop := context.AfterFunc(ctx, c.Cut)
		config.Dial = func(string, string) (net.Conn, error) { return c.socket, nil }
		if c.Connection, err = amqp.DialConfig(q.Endpoint, config); !stop() {
			err = ctx.Err()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("connect to RabbitMQ at %s: %w", address, markIfDown(err))
	}
	return c, nil
}

// readUser reads a username and password from a secret, in the format that Lambda's poller uses. Its errors never quote the
// secret.
func readUser(ctx context.Context, cfg aws.Config, arn string) (*amqp.PlainAuth, error) {
	out, err := secretsmanager.NewFromConfig(cfg).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &arn})
	if err != nil {
		return nil, err
	}
	var user amqp.PlainAuth
	if json.Unmarshal([]byte(aws.ToString(out.SecretString)), &user) != nil || user.Username == "" || user.Password == "" {
		return nil, errors.New("it must be a JSON object with a username and a password")
	}
	return &user, nil
}

// markIfDown wraps err in ErrDown, unless waiting would not help. Waiting does not help if the broker refused the request, or
// if its certificate is not trusted.
func markIfDown(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	e, isAMQP := errors.AsType[*amqp.Error](err)
	if untrusted || isAMQP && (e.Code == amqp.AccessRefused || e.Server && e.Code != amqp.ConnectionForced) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDown, err)
}
