package sidingcdk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheErasePolicyDeletesLetters(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "local")
	bucket := "arn:aws:s3:::" + s.bucket
	erase := s.policyFor(t, "Erase")
	for _, needed := range []request{
		{"s3:ListBucketVersions", bucket, nil},
		{"s3:GetBucketVersioning", bucket, nil},
		{"s3:ListBucket", "arn:aws:s3:::failures", nil},
		{"s3:PutObject", bucket + "/letters/a", nil},
		{"s3:DeleteObject", bucket + "/spills/a", nil},
		{"s3:PutObject", bucket + "/parked/a", nil},
		{"s3:GetObjectVersion", bucket + "/parked/a", nil},
		{"s3:DeleteObjectVersion", bucket + "/summaries/a", nil},
		s.onRows("dynamodb:Scan", "local"),
		s.onRows("dynamodb:PutItem", "local", "#notices"),
		s.onRows("dynamodb:BatchWriteItem", "local", "#erasures"),
		s.onRows("dynamodb:DeleteItem", "local", "#erasing"),
		s.onRows("dynamodb:DeleteItem", "local", "drill#0#status"),
		s.onRows("dynamodb:DeleteItem", "local", "drill#0#sent"),
	} {
		assert.True(t, erase.allows(needed), needed)
		assert.False(t, s.policyFor(t, "Operator").allows(needed), needed)
	}
	assert.True(t, s.policyFor(t, "ReadOnly").allows(request{"s3:GetObject", bucket + "/parked/a", nil}))
	assert.False(t, s.policyFor(t, "Overview").allows(request{"s3:GetObject", bucket + "/parked/a", nil}))
	assert.False(t, erase.allows(s.onRows("dynamodb:DeleteItem", "local", "#erasures")))
	assert.False(t, erase.allows(request{"s3:DeleteObject", bucket + "/parked/a", nil}))
}
