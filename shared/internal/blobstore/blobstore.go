// Package blobstore puts and gets whole objects in a stage's bucket.
package blobstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Store is a bucket. Get's error for a missing object is fs.ErrNotExist.
type Store interface {
	Put(ctx context.Context, key string, data []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
	// Create is Put for a key that must be new. Otherwise its error is fs.ErrExist.
	Create(ctx context.Context, key string, data []byte) error
	Delete(ctx context.Context, key string) error
}

// S3 is a Store in S3.
type S3 struct {
	API    *s3.Client
	Bucket string
}

// Put writes an object.
func (s S3) Put(ctx context.Context, key string, data []byte) error {
	_, err := s.API.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.Bucket, Key: &key, Body: bytes.NewReader(data)})
	if err != nil {
		return fmt.Errorf("write s3://%s/%s: %w", s.Bucket, key, err)
	}
	return nil
}

// Get reads an object.
func (s S3) Get(ctx context.Context, key string) ([]byte, error) {
	data, err := s.get(ctx, key)
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		err = fs.ErrNotExist
	} else if errors.Is(err, fs.ErrNotExist) {
		// A local file is missing, such as a credentials token. That says nothing about the object.
		err = errors.New(err.Error())
	}
	if err != nil {
		return nil, fmt.Errorf("read s3://%s/%s: %w", s.Bucket, key, err)
	}
	return data, nil
}

func (s S3) get(ctx context.Context, key string) ([]byte, error) {
	out, err := s.API.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.Bucket, Key: &key})
	if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	// Sized once: growing by doubling would hold the object twice over.
	data := bytes.NewBuffer(make([]byte, 0, max(aws.ToInt64(out.ContentLength), 0)+bytes.MinRead))
	_, err = data.ReadFrom(out.Body)
	return data.Bytes(), err
}
