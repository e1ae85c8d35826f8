package outside

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
)

// scanAndReplay uses a DLQ on moto, with no program but the CLI.
func scanAndReplay(t *testing.T, siding string) {
	endpoint := fmt.Sprint("http://127.0.0.1:", testkit.StartMoto(t))
	client := sqs.New(sqs.Options{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	create := func(name string, attributes map[string]string) *string {
		out, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
		require.NoError(t, err)
		return out.QueueUrl
	}
	dlq := create("billing-dlq", nil)
	source := create("billing", map[string]string{"RedrivePolicy": `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:123456789012:billing-dlq","maxReceiveCount":1}`})
	for n, kind := range []string{"refund", "charge", "refund", "charge", "charge"} {
		_, err := client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: dlq, MessageBody: aws.String(fmt.Sprintf(`{"n":%d,"type":%q}`, n, kind))})
		require.NoError(t, err)
	}

	home := t.TempDir()
	user := shell{t, home, []string{"PATH=", "HOME=" + home, "AWS_ENDPOINT_URL=" + endpoint}}
	assert.Regexp(t, `billing-dlq +5 +billing\n`, user.run(siding, "scan"))
	assert.Contains(t, user.run(siding, "scan", "billing-dlq", "billing"), "saw all 5 messages")
	assert.Regexp(t, `"charge" +3 .*\n"refund" +2 `, user.run(siding, "groups", "--archive", "billing", "--by", "type"))

	// A replay's watch begins once the target's messages have been received.
	received := make(chan []string, 1)
	go func() {
		var bodies []string
		for len(bodies) < 2 && t.Context().Err() == nil {
			if out, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: source, WaitTimeSeconds: 1, VisibilityTimeout: 600}); err == nil {
				for _, m := range out.Messages {
					bodies = append(bodies, *m.Body)
				}
			}
		}
		received <- bodies
	}()
	assert.Equal(t, "sent 2, failed again 0, not come back 2\n", user.run(siding, "replay", "--archive", "billing", "--where", `type == "refund"`, "--to", "billing", "--watch", "1s", "--yes"))
	assert.ElementsMatch(t, []string{`{"n":0,"type":"refund"}`, `{"n":2,"type":"refund"}`}, <-received)
	assert.Contains(t, user.run(siding, "scan", "billing-dlq", "billing"), "saw all 3 messages; added 0 letters")
	assert.Equal(t, 3, strings.Count(user.run(siding, "ls", "--archive", "billing", "--status", "open", "--json"), "\n"))
}
