package summary

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// open starts an update from a consumer's stored summary, or from nothing if that cannot be read.
func (s Store) open(ctx context.Context, consumer string) *update {
	u := &update{Store: s, consumer: consumer}
	data, err := u.get(ctx)
	if _, missing := errors.AsType[*types.NoSuchKey](err); !missing {
		u.unreadable = err
	}
	if u.old, u.oldEntries, err = decode(data); err != nil {
		u.old = header{Salt: rand.Text()}
	}
	return u
}

func (u *update) get(ctx context.Context) ([]byte, error) {
	bucket := u.Archive.Bucket()
	out, err := bucket.API.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket.Bucket, Key: aws.String(Key(u.consumer))})
	if err != nil {
		return nil, fmt.Errorf("read s3://%s/%s: %w", bucket.Bucket, Key(u.consumer), err)
	}
	defer out.Body.Close()
	data := make([]byte, max(aws.ToInt64(out.ContentLength), 0))
	_, err = io.ReadFull(out.Body, data)
	u.etag = out.ETag
	return data, err
}

// save stores the new summary. It does nothing if another writer has replaced the summary since this update read it.
func (u *update) save(ctx context.Context, w *writer) error {
	data, err := w.close()
	if err != nil {
		return err
	}
	in := &s3.PutObjectInput{IfMatch: u.etag}
	if u.etag == nil {
		in.IfNoneMatch = aws.String("*")
	}
	err = u.put(ctx, u.consumer, in, data)
	if failed, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		if code := failed.HTTPStatusCode(); code == http.StatusPreconditionFailed || code == http.StatusConflict {
			return nil
		}
	}
	return err
}

// Reset replaces a consumer's summary with an empty summary. Call it after removing letters. Deleting the summary is not
// enough, because an update that had already read those letters could then still be saved.
func (s Store) Reset(ctx context.Context, consumer string) error {
	data, err := newWriter(&update{next: header{Salt: rand.Text()}}).close()
	if err != nil {
		return err
	}
	return s.put(ctx, consumer, &s3.PutObjectInput{}, data)
}

func (s Store) put(ctx context.Context, consumer string, in *s3.PutObjectInput, data []byte) error {
	bucket := s.Archive.Bucket()
	in.Bucket, in.Key, in.Body = &bucket.Bucket, aws.String(Key(consumer)), bytes.NewReader(data)
	if _, err := bucket.API.PutObject(ctx, in); err != nil {
		return fmt.Errorf("write s3://%s/%s: %w", bucket.Bucket, *in.Key, err)
	}
	return nil
}
