// Package blobstore puts and gets whole objects in a stage's bucket.
package blobstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
)

// Store is a bucket. Get's error for a missing object is fs.ErrNotExist.
type Store interface {
	Put(ctx context.Context, key string, data []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
	// Create is like Put, but returns fs.ErrExist if the key already exists.
	Create(ctx context.Context, key string, data []byte) error
	Delete(ctx context.Context, key string) error
}

// S3 is a Store in S3.
type S3 struct {
	API    *s3.Client
	Bucket string
	// MaxBytes, if set, is the size of the largest object to read.
	MaxBytes int64
}

// Put implements Store.
func (s S3) Put(ctx context.Context, key string, data []byte) error {
	_, err := s.API.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.Bucket, Key: &key, Body: bytes.NewReader(data)})
	return s.explain("write", key, err)
}

// Get implements Store.
func (s S3) Get(ctx context.Context, key string) ([]byte, error) {
	_, data, err := s.Read(ctx, Version{Key: key})
	return data, err
}

// Create implements Store.
func (s S3) Create(ctx context.Context, key string, data []byte) error {
	_, err := s.API.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.Bucket, Key: &key, Body: bytes.NewReader(data), IfNoneMatch: new("*")})
	if codeOf(err) == "PreconditionFailed" {
		err = fs.ErrExist
	}
	return s.explain("write", key, err)
}

// Delete implements Store.
func (s S3) Delete(ctx context.Context, key string) error {
	_, err := s.API.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.Bucket, Key: &key})
	return s.explain("delete", key, err)
}

// explain turns S3's error codes into this package's errors, and names the object.
func (s S3) explain(action, key string, err error) error {
	if err == nil {
		return nil
	}
	switch code := codeOf(err); {
	case code == "NoSuchKey", code == "NoSuchVersion":
		err = fs.ErrNotExist
	case code == "PreconditionFailed", code == "ConditionalRequestConflict":
		err = ErrChanged
	case code == "InvalidObjectState":
		err = ErrCold
	case errors.Is(err, fs.ErrNotExist): // what is missing is a local file, such as a credentials token, not the object
		err = errors.New(err.Error())
	}
	return fmt.Errorf("%s s3://%s/%s: %w", action, s.Bucket, key, err)
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}
