package blobstore_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
)

func TestRefusalsOfAVersionHaveTheirOwnErrors(t *testing.T) {
	refusing := func(status int, code string) blobstore.S3 {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
		}))
		t.Cleanup(server.Close)
		return blobstore.S3{Bucket: "b", API: s3.New(s3.Options{Region: "us-east-1", BaseEndpoint: &server.URL, UsePathStyle: true, Credentials: aws.AnonymousCredentials{}})}
	}
	ctx, current, old := t.Context(), blobstore.Version{Key: "k", ETag: "e"}, blobstore.Version{Key: "k", ID: "1"}
	_, _, err := refusing(http.StatusForbidden, "InvalidObjectState").Read(ctx, current)
	assert.ErrorIs(t, err, blobstore.ErrCold)
	_, _, err = refusing(http.StatusNotFound, "NoSuchVersion").Read(ctx, old)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorIs(t, refusing(http.StatusConflict, "ConditionalRequestConflict").Replace(ctx, current, nil), blobstore.ErrChanged)
	assert.ErrorIs(t, refusing(http.StatusForbidden, "AccessDenied").Remove(ctx, old), blobstore.ErrProtected)
	assert.NotErrorIs(t, refusing(http.StatusForbidden, "AccessDenied").Remove(ctx, current), blobstore.ErrProtected)
}

func TestAnObjectOverTheLimitIsNotRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "12345") }))
	t.Cleanup(server.Close)
	bucket := blobstore.S3{Bucket: "b", MaxBytes: 5, API: s3.New(s3.Options{Region: "us-east-1", BaseEndpoint: &server.URL, UsePathStyle: true, Credentials: aws.AnonymousCredentials{}})}
	_, err := bucket.Get(t.Context(), "k")
	assert.NoError(t, err)
	bucket.MaxBytes = 4
	_, err = bucket.Get(t.Context(), "k")
	assert.ErrorContains(t, err, "it has 5 bytes, and the limit is 4")
}
