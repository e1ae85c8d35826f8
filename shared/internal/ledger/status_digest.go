package ledger

import (
	"context"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/siding-dlq/siding/shared/settings"
)

// Digest is AllStories for a reader that needs only statuses and ranks. A story
// that ends as most do, in a replay or a discard, takes 24 bytes of a map.
type Digest struct {
	seed  maphash.Seed
	gists map[uint64]gist
	// whole has the other stories, and the outcomes that no gist has.
	whole map[string]ReplayRecord
}

// gist is how a story ends.
type gist struct {
	// at is when it was closed, or when the retry queue stops keeping its replay.
	at     int64
	replay int32
	end    storyEnd
}

type storyEnd uint8

const (
	endsSent storyEnd = iota + 1
	endsHandled
	endsDiscarded
)

func gistOf(s ReplayRecord) (gist, bool) {
	if len(s.Log) == 0 || s.Claim.Copy != "" || slices.ContainsFunc(s.Log[:len(s.Log)-1], func(a Action) bool { return a.Kind == ActionDiscard }) {
		return gist{}, false
	}
	last := s.Log[len(s.Log)-1]
	if last.Kind == ActionDiscard {
		return gist{last.At.UnixNano(), int32(last.Replay), endsDiscarded}, true
	}
	return gist{s.Claim.Until.UnixNano(), int32(s.Claim.Replay), endsSent}, last.Kind == ActionReplay && s.Claim.Sent
}

// ReplayRecord returns a story that gives the same status and rank as the message's
// own, and whether it has one. It may lack names, notes and earlier actions.
func (d Digest) ReplayRecord(id string) (ReplayRecord, bool) {
	s, told := d.whole[id]
	g, brief := d.gists[maphash.String(d.seed, id)]
	if !brief {
		return s, told
	}
	at, replay := time.Unix(0, g.at), int(g.replay)
	if g.end == endsDiscarded {
		return s.With(Action{Kind: ActionDiscard, At: at, Replay: replay}), true
	}
	if g.end == endsHandled {
		s.Outcomes = append(slices.Clip(s.Outcomes), Outcome{ID: id, Replay: replay, Ending: Handled, At: at})
	}
	s.Claim = Claim{Replay: replay, Sent: true, Until: at}
	return s.With(Action{Kind: ActionReplay, Replay: replay}), true
}

// Digest reads a consumer's stories a page at a time.
func (d DynamoDB) Digest(ctx context.Context, consumer string) (Digest, error) {
	l := Ledger{Consumer: consumer}
	return digestOf(d.rows(ctx, l.partition(statusPartition)), d.rows(ctx, l.partition(outcomesPartition)))
}

func digestOf(statusRows, outcomeRows iter.Seq2[Row, error]) (Digest, error) {
	d := Digest{maphash.MakeSeed(), map[uint64]gist{}, map[string]ReplayRecord{}}
	for row, err := range statusRows {
		if err != nil {
			return d, err
		}
		story, err := storyOf(row)
		if err != nil {
			return d, err
		}
		if g, brief := gistOf(story); brief {
			d.gists[maphash.String(d.seed, row.Sort)] = g
		} else {
			d.whole[row.Sort] = story
		}
	}
	others := map[string][]Outcome{}
	for row, err := range outcomeRows {
		if err != nil {
			return d, err
		}
		o, err := documentOf[storedOutcome](row)
		if err != nil {
			return d, err
		}
		key := maphash.String(d.seed, o.ID)
		if g := d.gists[key]; g.end == endsSent && int(g.replay) == o.Replay && o.Ending == Handled {
			d.gists[key] = gist{o.At.UnixNano(), g.replay, endsHandled}
		} else {
			others[o.ID] = append(others[o.ID], o.Outcome)
		}
	}
	attach(d.whole, others)
	return d, nil
}

// digestPage is about DynamoDB's own 1 MB, which not every emulator keeps to.
const digestPage = 5000

func (d DynamoDB) rows(ctx context.Context, partition string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		in := &dynamodb.QueryInput{
			TableName:                 &d.Name,
			ConsistentRead:            aws.Bool(true),
			Limit:                     aws.Int32(digestPage),
			KeyConditionExpression:    aws.String(settings.LedgerPartitionKey + " = :partition"),
			ExpressionAttributeValues: item{":partition": &types.AttributeValueMemberS{Value: partition}},
		}
		for pages := dynamodb.NewQueryPaginator(d.API, in); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(Row{}, fmt.Errorf("read the ledger: %w", err))
				return
			}
			for _, it := range page.Items {
				if !yield(rowOf(it), nil) {
					return
				}
			}
		}
	}
}
