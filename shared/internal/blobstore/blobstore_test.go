package blobstore_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
)

func TestOnlyNoSuchKeyMeansMissing(t *testing.T) {
	for code, status := range map[string]int{"NoSuchKey": 404, "NoSuchBucket": 404, "AccessDenied": 403, "a missing local file": 0} {
		client := smithyhttp.ClientDoFunc(func(*http.Request) (*http.Response, error) {
			if status == 0 {
				return nil, &fs.PathError{Op: "open", Path: "token", Err: fs.ErrNotExist}
			}
			return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader("<Error><Code>" + code + "</Code></Error>"))}, nil
		})
		store := blobstore.S3{API: s3.New(s3.Options{Region: "eu-west-1", HTTPClient: client, RetryMaxAttempts: 1}), Bucket: "archive"}
		_, err := store.Get(t.Context(), "key")
		require.Error(t, err)
		assert.Equal(t, code == "NoSuchKey", errors.Is(err, fs.ErrNotExist), code)
	}
}
