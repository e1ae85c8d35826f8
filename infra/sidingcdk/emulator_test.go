package sidingcdk_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

const emulatorRegion = "us-east-1"

// emulator is a stand-in for AWS, at a port of this machine, that CDK can deploy to.
type emulator struct{ port int }

// endpoint uses the name, as the CDK CLI cannot upload assets to a bare address.
func (e emulator) endpoint() string { return "http://localhost:" + strconv.Itoa(e.port) }

// cdk runs the CDK CLI from the project's root, as a user would, and returns
// the folder that it synthesized into.
func (e emulator) cdk(t *testing.T, verb, stage string, flags ...string) string {
	t.Helper()
	out := t.TempDir()
	args := append([]string{verb, "-c", "stage=" + stage, "--output", out, "--no-notices"}, flags...)
	if e.port == *localStackPort {
		// Only its dearest plan has Glue and Athena.
		args = append(args, "-c", "siding:athena=false")
	}
	cmd := exec.CommandContext(t.Context(), testkit.Require(t, "cdk"), args...)
	cmd.Dir = root
	cmd.Env = append(cmd.Environ(), "PATH="+usersPath, "AWS_ENDPOINT_URL="+e.endpoint(), "AWS_S3_FORCE_PATH_STYLE=true", "CDK_S3_FORCE_PATH_STYLE=true")
	said, err := cmd.CombinedOutput()
	require.NoError(t, err, "cdk %s for stage %s:\n%s", verb, stage, said)
	return out
}

// deploy synthesizes and deploys a stage, and returns its template's file.
func (e emulator) deploy(t *testing.T, stage string) string {
	t.Helper()
	return filepath.Join(e.cdk(t, "deploy", stage, "--require-approval", "never"), "siding-"+stage+".template.json")
}

// oneCallAtATime returns an endpoint that passes each service's calls to moto one after another.
//
// Moto does not lock its state, so two deletes at once can put each other's messages back in the queue.
// A receive does not take the lock, because a long poll would hold it for 20 seconds.
func (e emulator) oneCallAtATime(t *testing.T) string {
	t.Helper()
	proxy := testkit.Forward(t, e.endpoint())
	var locks sync.Map
	return testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the caller has gone
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if service, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); action != "ReceiveMessage" {
			lock, _ := locks.LoadOrStore(service, new(sync.Mutex))
			lock.(*sync.Mutex).Lock()
			defer lock.(*sync.Mutex).Unlock()
			// Moto finishes a call even if its caller gives up, so the lock is held until then.
			r = r.WithContext(t.Context())
		}
		proxy.ServeHTTP(w, r)
	})
}

// releaseQueues leaves moto's queues to the local stack's pollers.
//
// Once a queue has had a mapping, moto tries to run the function in Docker
// during each send, even if the mapping is then disabled or deleted. So each
// queue is made again, from the attributes that the deploy gave it.
func (e emulator) releaseQueues(t *testing.T, p *plan.Plan) {
	t.Helper()
	client := sqs.NewFromConfig(local.Config(e.endpoint(), emulatorRegion))
	for _, c := range p.Consumers {
		// The DLQ goes first, as the others refer to it.
		for _, q := range createdQueues(p, c) {
			found, err := client.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: &q.Name})
			require.NoError(t, err)
			deployed, err := client.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{
				QueueUrl:       found.QueueUrl,
				AttributeNames: []types.QueueAttributeName{"FifoQueue", "VisibilityTimeout", "MessageRetentionPeriod", "RedrivePolicy"},
			})
			require.NoError(t, err)
			require.Equal(t, fmt.Sprint(q.Visibility.Seconds()), deployed.Attributes["VisibilityTimeout"])
			if q != c.DLQ {
				require.Contains(t, deployed.Attributes["RedrivePolicy"], c.DLQ.Name)
			}
			_, err = client.DeleteQueue(t.Context(), &sqs.DeleteQueueInput{QueueUrl: found.QueueUrl})
			require.NoError(t, err)
			_, err = client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &q.Name, Attributes: deployed.Attributes})
			require.NoError(t, err)
		}
	}
}
