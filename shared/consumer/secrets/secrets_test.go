package secrets_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/secrets"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// deployed gives the process a function's environment, with store in place of AWS. It returns the ARN
// of the secret "stripe" and the parameter of "token", which are new so that neither is cached.
func deployed(t *testing.T, store http.HandlerFunc) (arn, parameter string) {
	t.Helper()
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	arn, parameter = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:"+rand.Text()+"-AbC123", "/shop/"+rand.Text()
	for name, value := range map[string]string{
		settings.EnvSecrets: fmt.Sprintf(`{"stripe": {"arn": %q}, "token": {"parameter": %q}}`, arn, parameter),
		"AWS_ENDPOINT_URL":  server.URL, "AWS_REGION": "eu-west-1", "AWS_MAX_ATTEMPTS": "1", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	return arn, parameter
}

func TestEachStoreIsAskedOnce(t *testing.T) {
	asked := make(chan map[string]any, 4)
	arn, parameter := deployed(t, func(w http.ResponseWriter, r *http.Request) {
		var request map[string]any
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		asked <- request
		fmt.Fprint(w, map[string]string{
			"secretsmanager.GetSecretValue": `{"SecretString": "value of stripe"}`,
			"AmazonSSM.GetParameter":        `{"Parameter": {"Value": "value of token"}}`,
		}[r.Header.Get("X-Amz-Target")])
	})
	for _, name := range []string{"stripe", "token", "stripe", "token"} {
		got, err := secrets.Get(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, "value of "+name, got)
	}
	require.Len(t, asked, 2)
	assert.Equal(t, map[string]any{"SecretId": arn}, <-asked)
	assert.Equal(t, map[string]any{"Name": parameter, "WithDecryption": true}, <-asked)
}

func TestABinarySecretKeepsItsBytes(t *testing.T) {
	deployed(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"SecretBinary": "AP8="}`) })
	got, err := secrets.Get(t.Context(), "stripe")
	require.NoError(t, err)
	assert.Equal(t, "\x00\xff", got)
}

func TestAStoreThatFailsIsUnavailable(t *testing.T) {
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for how, store := range map[string]http.HandlerFunc{
		"hangs up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"is down":  answer(http.StatusServiceUnavailable, ""),
		"refuses":  answer(http.StatusBadRequest, `{"__type": "AccessDeniedException"}`),
		"is empty": answer(http.StatusOK, `{}`),
		"cuts off": answer(http.StatusOK, `{"SecretString": "hunter2", "Parameter": {"Value": "hunter2`),
	} {
		t.Run(how, func(t *testing.T) {
			deployed(t, store)
			for _, name := range []string{"stripe", "token"} {
				_, err := secrets.Get(t.Context(), name)
				var outcome *engine.OutcomeError
				require.ErrorAs(t, err, &outcome)
				assert.Equal(t, letter.OutcomeUnavailable, outcome.Outcome)
				assert.ErrorContains(t, err, name)
				assert.NotContains(t, err.Error(), "hunter2")
			}
		})
	}
}

func TestLocalValuesAndUnknownNamesAskNoStore(t *testing.T) {
	deployed(t, func(http.ResponseWriter, *http.Request) { t.Error("the store was asked") })
	t.Setenv("SIDING_LOCAL_SECRET_stripe", "sk_test")
	got, err := secrets.Get(t.Context(), "stripe")
	require.NoError(t, err)
	assert.Equal(t, "sk_test", got)

	_, err = secrets.Get(t.Context(), "strip")
	assert.ErrorContains(t, err, `there is no secret "strip"`)
}

func ExampleGet() {
	consumer.Start(func(ctx context.Context, m consumer.Message[struct{ OrderID string }]) error {
		token, err := secrets.Get(ctx, "webhook_token")
		if err != nil {
			return err
		}
		return notify(ctx, m.Body.OrderID, token)
	})
}

func notify(context.Context, string, string) error { return nil }
