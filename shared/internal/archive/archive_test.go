package archive_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/sivchari/kumo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
)

func day(n, hour int) time.Time { return time.Date(2026, 12, n, hour, 0, 0, 0, time.UTC) }

func letterAt(consumer, id string, at time.Time) letter.Letter {
	return letter.New(consumer, message.Message{ID: id}, letter.Rejected, letter.Failure{}, at)
}

func TestReader(t *testing.T) {
	server := kumo.NewServer()
	defer server.Close()
	bucket := blobstore.S3{API: s3.NewFromConfig(local.Config(server.URL, local.Region)), Bucket: "archive"}
	_, err := bucket.API.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String(bucket.Bucket)})
	require.NoError(t, err)
	put := func(letters ...letter.Letter) string {
		var object archive.Object
		for _, l := range letters {
			require.NoError(t, object.Add(l))
		}
		key, data, err := object.Close()
		require.NoError(t, err)
		require.NoError(t, bucket.Put(t.Context(), key, data))
		return key
	}
	read := func(q archive.Query) (ids, damaged []string) {
		for l, err := range archive.NewReader(bucket.API, bucket.Bucket).Letters(t.Context(), q) {
			if damage, ok := errors.AsType[*archive.DamagedError](err); ok {
				damaged = append(damaged, damage.Error())
				continue
			}
			require.NoError(t, err)
			ids = append(ids, l.ID)
		}
		return ids, damaged
	}

	key := put(letterAt("a", "early", day(1, 1)), letterAt("a", "late", day(1, 23)))
	assert.Regexp(t, `^letters/consumer=a/date=2026-12-01/010000-[0-9a-f]{32}\.jsonl\.gz$`, key)
	put(letterAt("a", "next", day(2, 0)))
	put(letterAt("ab", "other", day(2, 0)))

	ids, _ := read(archive.Query{Consumer: "a"})
	assert.Equal(t, []string{"early", "late", "next"}, ids)
	ids, _ = read(archive.Query{Consumer: "a", Since: day(1, 23)})
	assert.Equal(t, []string{"late", "next"}, ids)
	ids, _ = read(archive.Query{Since: day(2, 0)})
	assert.Equal(t, []string{"next", "other"}, ids)

	good, err := letterAt("a", "after the bad line", day(3, 0)).Marshal()
	require.NoError(t, err)
	var mixed bytes.Buffer
	zip := gzip.NewWriter(&mixed)
	_, err = zip.Write(append([]byte("{broken\n\n"), good...))
	require.NoError(t, errors.Join(err, zip.Close(),
		bucket.Put(t.Context(), "letters/consumer=a/date=2026-12-03/1.jsonl.gz", []byte("this is not gzip")),
		bucket.Put(t.Context(), "letters/consumer=a/date=2026-12-03/2.jsonl.gz", mixed.Bytes())))
	ids, damaged := read(archive.Query{Since: day(3, 0)})
	assert.Equal(t, []string{"after the bad line"}, ids)
	require.Len(t, damaged, 2)
	assert.Contains(t, damaged[0], "1.jsonl.gz")
	assert.Contains(t, damaged[1], `2.jsonl.gz" is damaged at line 1`)
}
