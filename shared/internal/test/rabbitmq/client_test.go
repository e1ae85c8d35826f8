package rabbitmq_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/settings"
)

var clientTests = tests{"secret": signsInWithSecret, "each message has its own result": ownResults, "missing queue": noQueue}

func (w *world) addUser(t *testing.T, name string) *amqp.PlainAuth {
	t.Helper()
	user := &amqp.PlainAuth{Username: name, Password: "p@ss/word#1"}
	_, err := w.broker.Eval(t.Context(), fmt.Sprintf(`User = <<%q>>, All = <<".*">>,
		ok = rabbit_auth_backend_internal:add_user(User, <<%q>>, <<"test">>),
		ok = rabbit_auth_backend_internal:set_permissions(User, <<"/">>, All, All, All, <<"test">>).`, name, user.Password))
	require.NoError(t, err)
	return user
}

func signsInWithSecret(t *testing.T, w *world) {
	user, ch := w.addUser(t, "lambda"), w.channel(t)
	queue := ch.declare(nil)
	secrets := make(chan string, 1)
	manager := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(out).Encode(map[string]string{"SecretString": <-secrets}))
	}))
	defer manager.Close()
	client := rabbitclient.New(local.Config(manager.URL, local.Region),
		settings.RabbitMQQueue{Endpoint: strings.Replace(w.broker.URL, "guest:guest@", "", 1), SecretARN: "the-secret", VirtualHost: "/"})
	defer client.Close()
	publishWith := func(secret string) error {
		secrets <- secret
		// The broker takes this id only from that user.
		return client.Publish(t.Context(), queue, amqp.Publishing{UserId: user.Username})[0]
	}

	for secret, want := range map[string]string{
		"hunter2": "the-secret: it must be a JSON object",
		`{"username":"lambda","password":"hunter2"}`: "username or password not allowed",
	} {
		err := publishWith(secret)
		require.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, rabbitclient.ErrDown)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	require.NoError(t, publishWith(fmt.Sprintf(`{"username":"lambda","password":%q}`, user.Password)))
	assert.Equal(t, 1, w.held(t, queue))
}

func ownResults(t *testing.T, w *world) {
	client, ch := w.client(t), w.channel(t)
	queue := ch.declare(amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"})
	errs := client.Publish(t.Context(), queue,
		amqp.Publishing{Body: []byte("first")},
		amqp.Publishing{Headers: amqp.Table{"CC": []any{dead}}},
		amqp.Publishing{Headers: amqp.Table{strings.Repeat("n", 256): ""}},
		amqp.Publishing{Body: []byte("second")})
	assert.NoError(t, errs[0])
	assert.ErrorContains(t, errs[1], "the header CC")
	assert.ErrorContains(t, errs[2], "256 bytes")
	assert.NoError(t, errs[3])
	assert.ErrorIs(t, client.Publish(t.Context(), queue, amqp.Publishing{})[0], rabbitclient.ErrNotTaken)

	depth, err := client.Depth(t.Context(), queue)
	require.NoError(t, err)
	assert.Equal(t, 2, depth)
	assert.Equal(t, "first", string(ch.take(queue).Body))
}

func noQueue(t *testing.T, w *world) {
	client := w.client(t)
	for _, err := range client.Publish(t.Context(), "nowhere", make([]amqp.Publishing, 300)...) {
		require.ErrorIs(t, err, rabbitclient.ErrNoQueue)
	}
	_, err := client.Depth(t.Context(), "nowhere")
	assert.ErrorIs(t, err, rabbitclient.ErrNoQueue)
	assert.NotErrorIs(t, err, rabbitclient.ErrDown)
}

func TestClientGivesUpOnASilentBroker(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()

	client := rabbitclient.New(aws.Config{}, settings.RabbitMQQueue{Endpoint: "amqp://me:hunter2@" + silent.Addr().String()})
	err = client.Publish(ctx, "q", amqp.Publishing{})[0]
	require.ErrorIs(t, err, rabbitclient.ErrDown)
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestBadURLIsNotQuoted(t *testing.T) {
	_, err := rabbitclient.ParseURL("amqp://me:hunter2#@127.0.0.1")
	require.ErrorContains(t, err, "percent-encoded")
	assert.NotContains(t, err.Error(), "hunter2")
}
