package ops

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"
)

const (
	// LocalStage is the stage that never reaches AWS.
	LocalStage = "local"
	// LocalAddress is where the local stack listens by default.
	LocalAddress = "127.0.0.1:4566"

	emulatorRegion   = "us-east-1"
	endpointVariable = "AWS_ENDPOINT_URL"
)

// emulatorKeys are dummy credentials for an emulator on this machine, which accepts any.
var emulatorKeys = credentials.NewStaticCredentialsProvider("test", "test", "")

// Target says which stage to open, and where.
type Target struct {
	Stage string
	// Endpoint is an emulator's URL. It defaults to AWS_ENDPOINT_URL. If that is unset too, LocalStage uses the local stack, and
	// any other stage uses AWS.
	Endpoint string
	// Archive, if set, is a folder that a scan made, which is opened in place of a stage. To is the queue that the
	// folder's letters are replayed to. It defaults to the queue that SQS says they came from.
	Archive, To string
}

// Place returns words such as "stage prod" or "folder ./billing".
func (t Target) Place() string {
	if t.Archive != "" {
		return "folder " + t.Archive
	}
	return "stage " + t.Stage
}

// Flag returns the flag that names the stage or the folder, for a command that a person may paste.
func (t Target) Flag() string {
	if t.Archive != "" {
		return "--archive " + ShellWord(t.Archive)
	}
	return "--stage " + t.Stage
}

func (t Target) endpoint() string { return cmp.Or(t.Endpoint, os.Getenv(endpointVariable)) }

func (t Target) config(ctx context.Context) (aws.Config, error) {
	endpoint := t.endpoint()
	if endpoint != "" {
		if err := CheckEndpoint(endpoint); err != nil {
			return aws.Config{}, err
		}
	}
	if t.Stage == LocalStage {
		// Ignore the shared AWS configuration, so that no profile or variable can point the
		// local stage at a real account.
		return aws.Config{
			Region:       emulatorRegion,
			Credentials:  emulatorKeys,
			BaseEndpoint: aws.String(cmp.Or(endpoint, "http://"+LocalAddress)),
		}, nil
	}

	// The SDK would print warnings about its connections among the results.
	options := []func(*config.LoadOptions) error{config.WithLogger(logging.Nop{})}
	if endpoint != "" {
		options = append(options, config.WithBaseEndpoint(endpoint), config.WithDefaultRegion(emulatorRegion))
	}
	if isLoopbackURL(endpoint) {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return cfg, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if cfg.Credentials, err = usableKeys(ctx, cfg.Credentials, endpoint); err != nil {
		return cfg, fmt.Errorf("%w: set AWS_PROFILE, run `aws sso login`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY\n%w",
			ErrNoCredentials, err)
	}
	if cfg.Region == "" && t.Stage != "" { // a queue's URL or ARN has its region
		return cfg, fmt.Errorf("no AWS region for stage %q: set AWS_REGION to the one it is deployed in", t.Stage)
	}
	return cfg, nil
}

// usableKeys returns the configured credentials. If there are none, an endpoint on this machine gets dummy ones.
func usableKeys(ctx context.Context, configured aws.CredentialsProvider, endpoint string) (aws.CredentialsProvider, error) {
	_, err := configured.Retrieve(ctx)
	if err != nil && isLoopbackURL(endpoint) {
		return emulatorKeys, nil
	}
	return configured, err
}

// IsLoopback reports whether a host name or address is this machine's own.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func isLoopbackURL(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && IsLoopback(u.Hostname())
}

// CheckEndpoint returns an error unless endpoint is an HTTP or HTTPS URL.
func CheckEndpoint(endpoint string) error {
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("the endpoint must be a URL such as http://%s, not %q", LocalAddress, endpoint)
	}
	return nil
}
