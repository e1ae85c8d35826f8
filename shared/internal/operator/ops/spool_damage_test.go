package ops

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func TestAReplayReadsTheWholeLettersOfATruncatedObject(t *testing.T) {
	var object archive.Object
	require.NoError(t, object.Add(letter.New("c", message.Message{ID: "a", Body: "x"}, letter.Rejected, letter.Failure{}, time.Now())))
	key, data, err := object.Close()
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", "e")
		_, _ = w.Write(data[:len(data)-4])
	}))
	defer server.Close()

	client := s3.New(s3.Options{BaseEndpoint: &server.URL, UsePathStyle: true, Region: "us-east-1", Credentials: aws.AnonymousCredentials{}})
	id := identity{"c", "a"}
	s := newSpool(blobstore.S3{API: client, Bucket: "b"}, map[identity]archive.Place{id: {Object: key, Line: 1}})
	gone, err := s.refresh(t.Context(), []identity{id})
	require.NoError(t, err)
	assert.Equal(t, []bool{false}, gone)
	assert.NoError(t, s.close())
}
