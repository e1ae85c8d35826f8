package blobstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Errors for a version that cannot be read or changed.
var (
	ErrChanged   = errors.New("the object was changed meanwhile")
	ErrCold      = errors.New("it is in Glacier, and must be restored first")
	ErrProtected = errors.New("S3 refuses to delete it, because of Object Lock or a policy")
)

// Version is one version of an object.
type Version struct {
	Key, ETag string
	// ID is empty for the current version.
	ID string
}

// IsCurrent reports whether v was the object's current version when it was listed.
func (v Version) IsCurrent() bool { return v.ID == "" }

// Current yields the current version of each object under a prefix.
func (s S3) Current(ctx context.Context, prefix string) iter.Seq2[Version, error] {
	return func(yield func(Version, error) bool) {
		for pages := s3.NewListObjectsV2Paginator(s.API, &s3.ListObjectsV2Input{Bucket: &s.Bucket, Prefix: &prefix}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(Version{}, s.explain("list", prefix, err))
				return
			}
			for _, o := range page.Contents {
				if !yield(Version{Key: aws.ToString(o.Key), ETag: aws.ToString(o.ETag)}, nil) {
					return
				}
			}
		}
	}
}

// Old returns the versions under a prefix that were replaced or deleted. It returns a slice and not an iterator, because the
// caller may delete these versions. S3 starts each page from the previous page's last version, which must still exist.
func (s S3) Old(ctx context.Context, prefix string) (old []Version, _ error) {
	for pages := s3.NewListObjectVersionsPaginator(s.API, &s3.ListObjectVersionsInput{Bucket: &s.Bucket, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, s.explain("list the versions in", prefix, err)
		}
		for _, v := range page.Versions {
			if !aws.ToBool(v.IsLatest) {
				old = append(old, Version{aws.ToString(v.Key), aws.ToString(v.ETag), aws.ToString(v.VersionId)})
			}
		}
	}
	return old, nil
}

// Read returns a version's data, and the Version that it actually read. That may differ from v, because the current version may
// have changed since it was listed. The error is fs.ErrNotExist if the version no longer exists.
func (s S3) Read(ctx context.Context, v Version) (Version, []byte, error) {
	in := &s3.GetObjectInput{Bucket: &s.Bucket, Key: &v.Key}
	if !v.IsCurrent() {
		in.VersionId = &v.ID
	}
	out, err := s.API.GetObject(ctx, in)
	if err != nil {
		return v, nil, s.explain("read", v.Key, err)
	}
	defer out.Body.Close()
	if size := aws.ToInt64(out.ContentLength); s.MaxBytes > 0 && size > s.MaxBytes {
		return v, nil, s.explain("read", v.Key, fmt.Errorf("it has %d bytes, and the limit is %d", size, s.MaxBytes))
	}
	// Allocate the full size at once. A buffer that grows by doubling would need twice the memory.
	data := bytes.NewBuffer(make([]byte, 0, max(aws.ToInt64(out.ContentLength), 0)+bytes.MinRead))
	if _, err := data.ReadFrom(out.Body); err != nil {
		return v, nil, s.explain("read", v.Key, err)
	}
	return Version{v.Key, aws.ToString(out.ETag), v.ID}, data.Bytes(), nil
}

// Replace overwrites an object if v is still its current version. Otherwise the error is
// ErrChanged or fs.ErrNotExist.
func (s S3) Replace(ctx context.Context, v Version, data []byte) error {
	_, err := s.API.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.Bucket, Key: &v.Key, Body: bytes.NewReader(data), IfMatch: &v.ETag})
	return s.explain("write", v.Key, err)
}

// Remove deletes a version. An old version is deleted permanently. A current version is deleted only if it is still current,
// and a versioned bucket then keeps it as an old version.
func (s S3) Remove(ctx context.Context, v Version) error {
	in := &s3.DeleteObjectInput{Bucket: &s.Bucket, Key: &v.Key}
	if v.IsCurrent() {
		in.IfMatch = &v.ETag
	} else {
		in.VersionId = &v.ID
	}
	_, err := s.API.DeleteObject(ctx, in)
	if !v.IsCurrent() && codeOf(err) == "AccessDenied" {
		err = ErrProtected
	}
	return s.explain("delete", v.Key, err)
}
