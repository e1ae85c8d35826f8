package blobstore

import (
	"context"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// NullVersion is the ID of a version that was written while the bucket's versioning was off or suspended.
const NullVersion = "null"

// ETag returns the ETag of an object's current version. The error is fs.ErrNotExist if it has none.
func (s S3) ETag(ctx context.Context, key string) (string, error) {
	out, err := s.API.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.Bucket, Key: &key})
	switch {
	case codeOf(err) == "NotFound":
		return "", fs.ErrNotExist
	case err != nil:
		return "", s.explain("check", key, err)
	default:
		return aws.ToString(out.ETag), nil
	}
}

// IsVersioningSuspended reports whether the bucket's versioning was on, and has been turned off.
func (s S3) IsVersioningSuspended(ctx context.Context) (bool, error) {
	out, err := s.API.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &s.Bucket})
	if err != nil {
		return false, s.explain("read the versioning of", "", err)
	}
	return out.Status == types.BucketVersioningStatusSuspended, nil
}
