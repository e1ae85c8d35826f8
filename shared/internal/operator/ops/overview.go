package ops

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/settings"
)

// StoredOnlyNote explains why counts lack the newest letters. That happens under the overview policy, which allows
// reading the summaries but not the letters.
const StoredOnlyNote = "These credentials may not read letters, so those archived since the summaries were last updated are not counted. That is done every 15 minutes."

func isDenied(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && refusal.ErrorCode() == "AccessDenied"
}

// withoutLetters returns a copy of the stage that treats every archive object as missing, as if it had just expired. The returned
// map collects the keys of the objects that the copy was asked to read.
func (s *Stage) withoutLetters() (_ *Stage, skipped *sync.Map) {
	skipped = new(sync.Map)
	skip := middleware.InitializeMiddlewareFunc("SkipLetters", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		if get, ok := in.Parameters.(*s3.GetObjectInput); ok && strings.HasPrefix(*get.Key, settings.LettersPrefix) {
			skipped.Store(*get.Key, nil)
			return middleware.InitializeOutput{}, middleware.Metadata{}, &types.NoSuchKey{}
		}
		return next.HandleInitialize(ctx, in)
	})
	client := s3.New(s.archive.Bucket().API.Options(), s3.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Initialize.Add(skip, middleware.Before)
	}))
	limited := *s
	limited.archive = archive.NewReader(client, s.Bucket)
	return &limited, skipped
}

func isEmpty(m *sync.Map) bool {
	for range m.Range {
		return false
	}
	return true
}

// fromSummaries returns a stage that answers f from the stored summaries alone. If the summaries cannot answer f, it returns the
// access-denied error that it was given. Falling back to a scan would be wrong: the scan would skip every object, and its empty
// result would look like a real answer.
func (s *Stage) fromSummaries(ctx context.Context, f Filter, denied error) (_ *Stage, partial bool, _ error) {
	limited, skipped := s.withoutLetters()
	if suffice, err := limited.search(f).summariesSuffice(ctx); !suffice {
		return nil, false, cmp.Or(err, denied)
	}
	return limited, !isEmpty(skipped), nil
}

// storedGroups is Groups from the stored summaries alone.
func (v View) storedGroups(ctx context.Context, f Filter, denied error) ([]Group, Damage, error) {
	limited, partial, err := v.Stage.fromSummaries(ctx, f, denied)
	if err != nil {
		return nil, nil, err
	}
	if partial && v.OnPartial != nil {
		v.OnPartial()
	}
	return limited.Groups(ctx, f)
}

// countOpen is like openLetters. If the credentials may not read letters, it counts from the stored summaries alone.
func (s *Stage) countOpen(ctx context.Context) (open map[string]int, partial bool, damage Damage, err error) {
	if open, damage, err = s.openLetters(ctx); !isDenied(err) {
		return open, false, damage, err
	}
	limited, partial, err := s.fromSummaries(ctx, Filter{}, err)
	if err == nil {
		open, damage, err = limited.openLetters(ctx)
	}
	return open, partial, damage, err
}
