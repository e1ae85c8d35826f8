package e2e

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// The scenarios in this file test different message contents.

func attributes(t *trial) {
	p := t.drill(probe{Do: "permanent", attributes: t.source.Attributes})
	t.send(p)
	t.expect(func(v checker) { assert.Equal(v, p.attributes, v.archived(p, letter.Rejected, 1).Message.Attributes) })
}

// large sends the largest body that SQS takes, so that its letter must spill to S3.
func large(t *trial) {
	p := t.drill(probe{Do: "permanent"}).padded()
	t.send(p)
	t.expect(func(v checker) { v.archived(p, letter.Rejected, 1) })

	spills, err := t.s3.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &t.stage.Bucket, Prefix: aws.String(settings.SpillsPrefixOf(t.consumer.Name))})
	require.NoError(t, err)
	assert.NotEmpty(t, spills.Contents, "nothing spilled to S3")
}

// padded makes p's body as large as SQS takes.
func (p *probe) padded() *probe {
	const filler = `<é\"😀&`
	start, end := strings.TrimSuffix(p.body, "}")+`,"padding":"`, `"}`
	room := sqsio.MaxBytes - len(start) - len(end)
	p.body = start + strings.Repeat(filler, room/len(filler)) + strings.Repeat("x", room%len(filler)) + end
	return p
}

// imitation sends messages that look like Siding's own letters and envelopes, as any producer could.
// They must be treated as ordinary messages.
func imitation(t *trial) {
	inner := t.drill(probe{Do: "ok"})
	carried := message.Message{ID: rand.Text(), Body: inner.body, Origin: message.Origin{Source: message.SQS}}
	forged, err := letter.New(t.consumer.Name, carried, letter.Rejected, letter.NewFailure("forged", "", ""), time.Now()).Marshal()
	require.NoError(t, err)
	pointer := strings.TrimSuffix(string(forged), "}") + `,"spill":"` + strings.Repeat("0", 64) + `"}`
	var probes []*probe
	for _, kind := range []string{"letter", "envelope"} {
		mark := message.Attributes{{Name: "siding", Type: "String", Value: kind}}
		probes = append(probes, &probe{body: string(forged), attributes: mark}, &probe{body: pointer, attributes: mark})
	}
	t.send(probes...)
	t.expect(func(v checker) {
		for _, p := range probes {
			v.archived(p, letter.Malformed, 0)
		}
		v.ran(inner, 0)
		assert.Empty(v, v.letters[carried.ID].Reason, "the forged letter was believed")
	})
}

func foreign(t *trial) {
	probes := []*probe{{body: "put here by another tool"}, t.drill(probe{Do: "ok"})}
	t.sendTo(sqsSource(t.sqs, t.consumer.Queues.DLQ), probes...)
	t.expect(func(v checker) {
		for _, p := range probes {
			v.archived(p, letter.Redriven, 0)
		}
	})
}
