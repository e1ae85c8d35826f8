package ops

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withoutAWS leaves the SDK nothing of this machine's to find.
func withoutAWS(t *testing.T) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
}

func TestLocalIgnoresTheUsersAWSSettings(t *testing.T) {
	withoutAWS(t)
	t.Setenv("AWS_PROFILE", "one-that-would-fail-to-load")
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "users-own")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "users-own")

	cfg, err := Target{Stage: LocalStage}.config(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "http://127.0.0.1:4566", *cfg.BaseEndpoint)
	assert.Equal(t, "us-east-1", cfg.Region)
	keys, err := cfg.Credentials.Retrieve(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "test", keys.AccessKeyID)
}

func TestTheFlagBeatsTheVariable(t *testing.T) {
	withoutAWS(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	for _, stage := range []string{LocalStage, "dev"} {
		for flag, want := range map[string]string{"": "http://127.0.0.1:1", "http://127.0.0.1:2": "http://127.0.0.1:2"} {
			cfg, err := Target{Stage: stage, Endpoint: flag}.config(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, *cfg.BaseEndpoint)
		}
	}
}

func TestOtherStagesNeedCredentialsAndARegion(t *testing.T) {
	withoutAWS(t)
	_, err := Target{Stage: "prod"}.config(t.Context())
	require.ErrorIs(t, err, ErrNoCredentials)
	require.ErrorContains(t, err, "AWS_PROFILE")

	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	_, err = Target{Stage: "prod"}.config(t.Context())
	require.ErrorContains(t, err, "set AWS_REGION")

	t.Setenv("AWS_REGION", "eu-west-1")
	cfg, err := Target{Stage: "prod"}.config(t.Context())
	require.NoError(t, err)
	assert.Nil(t, cfg.BaseEndpoint)
	require.ErrorContains(t, explain(ErrNotDeployed, "prod", cfg), "not deployed in eu-west-1")
}

func TestALoopbackEndpointNeedsNoCredentialsFromTheNetwork(t *testing.T) {
	withoutAWS(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	for endpoint, loopback := range map[string]bool{"http://127.0.0.1:1": true, "http://localhost:1": true, "http://[::1]:1": true, "https://sqs.invalid": false} {
		cfg, err := Target{Stage: "dev", Endpoint: endpoint}.config(t.Context())
		require.NoError(t, err)
		options := cfg.ConfigSources[0].(config.LoadOptions)
		assert.Equal(t, loopback, options.EC2IMDSClientEnableState == imds.ClientDisabled, endpoint)

		keys, err := usableKeys(t.Context(), credentials.StaticCredentialsProvider{}, endpoint)
		if assert.Equal(t, loopback, err == nil, endpoint); loopback {
			assert.Equal(t, emulatorKeys, keys)
		}
	}
}
