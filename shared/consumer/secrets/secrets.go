// Package secrets gives a handler the secrets that its stage file names, from Secrets Manager or SSM.
//
//	key, err := secrets.Get(ctx, "stripe_key")
//	if err != nil {
//		return err
//	}
package secrets

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/settings"
)

var values = newCache(fetch)

// Get returns a secret's value. The name is the secret's key under `secrets` in the stage file. Call Get in each run. It caches
// a value for five minutes and then reads it again, so that a rotation takes effect.
//
// If the store cannot be reached or refuses the request, the error is consumer.Unavailable, because the message is not at
// fault. Under `siding local` and consumertest, Get returns the secret's local value from the stage file.
func Get(ctx context.Context, name string) (string, error) {
	if value, ok := os.LookupEnv(settings.EnvLocalSecret + name); ok {
		return value, nil
	}
	secret, err := locate(name)
	if err != nil {
		return "", err
	}
	value, err := values.get(ctx, secret)
	if err != nil {
		return "", consumer.Unavailable(fmt.Errorf("read the secret %s: %w", name, err))
	}
	return value, nil
}

// locate returns where the named secret is stored.
func locate(name string) (settings.Secret, error) {
	var stored map[string]settings.Secret
	if text := os.Getenv(settings.EnvSecrets); text != "" {
		if err := json.Unmarshal([]byte(text), &stored); err != nil {
			return settings.Secret{}, fmt.Errorf("read %s: %w", settings.EnvSecrets, err)
		}
	}
	secret, ok := stored[name]
	if !ok {
		return secret, fmt.Errorf("there is no secret %q: add it to the consumer's secrets in the stage file, with a local value for tests and `siding local`", name)
	}
	return secret, nil
}
