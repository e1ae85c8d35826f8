package archive

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// rangeKeys is a little under S3's page of 1,000, so that a range is usually one call.
	rangeKeys     = 950
	parallelLists = 16
)

// Listed is an object in a listing.
type Listed struct {
	Key  string
	Size int64
	// Stamp is a checksum of the object's ETag, and changes when the object does. It is never 0.
	Stamp uint32
}

// Bucket returns the bucket that the archive is in.
func (r *Reader) Bucket() blobstore.S3 { return r.bucket }

// List returns all of a consumer's objects, sorted by key. The known argument holds the sorted keys from an earlier listing. S3
// returns only one page at a time, so List uses those keys to split the listing into ranges, and lists the ranges concurrently.
func (r *Reader) List(ctx context.Context, consumer string, known []string) ([]Listed, error) {
	ranges := make([][]Listed, max(len(known)-1, 0)/rangeKeys+1)
	lists, ctx := errgroup.WithContext(ctx)
	for i := range ranges {
		var after, last string
		if i > 0 {
			after = known[i*rangeKeys]
		}
		if i < len(ranges)-1 {
			last = known[(i+1)*rangeKeys]
		}
		lists.Go(func() (err error) {
			if err := r.listings.Acquire(ctx, 1); err != nil {
				return err
			}
			defer r.listings.Release(1)
			ranges[i], err = r.listRange(ctx, settings.LettersPrefixOf(consumer), after, last)
			for j, object := range ranges[i] {
				if k, found := slices.BinarySearch(known, object.Key); found {
					ranges[i][j].Key = known[k] // so that the key is in memory only once
				}
			}
			return err
		})
	}
	err := lists.Wait()
	return slices.Concat(ranges...), err
}

// listRange lists the keys in the range (after, last]. An empty bound leaves that end of the range open.
func (r *Reader) listRange(ctx context.Context, folder, after, last string) (objects []Listed, _ error) {
	// Every key in the range starts with the common prefix of the two bounds.
	common := 0
	for common < min(len(after), len(last)) && after[common] == last[common] && after[common] < utf8.RuneSelf {
		common++
	}
	in := &s3.ListObjectsV2Input{Bucket: &r.bucket.Bucket, Prefix: aws.String(cmp.Or(after[:common], folder))}
	if after != "" {
		in.StartAfter = &after
	}
	for page, err := range r.list(ctx, in) {
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if last != "" && key > last {
				return objects, nil
			}
			if !isFolder(key) {
				objects = append(objects, Listed{key, aws.ToInt64(object.Size), max(crc32.ChecksumIEEE([]byte(aws.ToString(object.ETag))), 1)})
			}
		}
	}
	return objects, nil
}

// isFolder reports whether key is one of the empty objects that the S3 console makes for folders.
func isFolder(key string) bool { return strings.HasSuffix(key, "/") }

// Consumers returns the names of the consumers that have letters, including consumers that are no longer deployed.
func (r *Reader) Consumers(ctx context.Context) ([]string, error) {
	names, _, err := r.Folders(ctx, settings.LettersPrefix)
	return names, err
}

// Folders returns the NAME of each consumer=NAME/ folder under prefix. The strays result is true if anything else is there.
func (r *Reader) Folders(ctx context.Context, prefix string) (names []string, strays bool, err error) {
	for page, err := range r.list(ctx, &s3.ListObjectsV2Input{Bucket: &r.bucket.Bucket, Prefix: &prefix, Delimiter: aws.String("/")}) {
		if err != nil {
			return nil, false, err
		}
		for _, folder := range page.CommonPrefixes {
			if name, ok := strings.CutPrefix(aws.ToString(folder.Prefix), prefix+"consumer="); ok {
				names = append(names, strings.TrimSuffix(name, "/"))
			} else {
				strays = true
			}
		}
		for _, object := range page.Contents {
			strays = strays || !isFolder(aws.ToString(object.Key))
		}
	}
	return names, strays, nil
}

// OldestDeleted looks for a consumer's objects that were deleted or replaced, but that a versioned bucket still keeps. It
// returns the date in the earliest such key, or zero if that key has no date.
func (r *Reader) OldestDeleted(ctx context.Context, consumer string) (day time.Time, found bool, err error) {
	in := &s3.ListObjectVersionsInput{Bucket: &r.bucket.Bucket, Prefix: aws.String(settings.LettersPrefixOf(consumer))}
	for pages := s3.NewListObjectVersionsPaginator(r.bucket.API, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return day, false, fmt.Errorf("list the versions in s3://%s/%s: %w", r.bucket.Bucket, *in.Prefix, err)
		}
		for _, version := range page.Versions { // keys are in order of day
			if !aws.ToBool(version.IsLatest) {
				day, _ = dayOf(aws.ToString(version.Key))
				return day, true, nil
			}
		}
	}
	return day, false, nil
}
