package consumertest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
)

type rows = []consumer.Message[int]

var errBadRow = errors.New("a row has no such column")

const orderedTopic = "kafka: {topic: rows, brokers: [localhost:9092], auth: none, start: earliest, partitions: 1}"

// numbers returns messages whose bodies count from 0. They take turns on the keys, if there are any.
func numbers(n int, keys ...string) []consumertest.Message {
	messages := make([]consumertest.Message, n)
	for i := range messages {
		if messages[i].Body = strconv.Itoa(i); len(keys) > 0 {
			messages[i].Key = keys[i%len(keys)]
		}
	}
	return messages
}

// table takes all of a call's rows, unless check fails.
type table struct {
	check   func(context.Context, rows) error
	calls   [][]int
	written []int
}

func (tb *table) insert(ctx context.Context, batch rows) error {
	var bodies []int
	for _, m := range batch {
		bodies = append(bodies, m.Body)
	}
	tb.calls = append(tb.calls, bodies)
	if tb.check != nil {
		if err := tb.check(ctx, batch); err != nil {
			return err
		}
	}
	tb.written = append(tb.written, bodies...)
	return nil
}

// onRow calls fail for the first row of a call that has one of the bodies.
func onRow(fail func(context.Context, consumer.Message[int]) error, bodies ...int) func(context.Context, rows) error {
	return func(ctx context.Context, batch rows) error {
		if i := slices.IndexFunc(batch, func(m consumer.Message[int]) bool { return slices.Contains(bodies, m.Body) }); i >= 0 {
			return fail(ctx, batch[i])
		}
		return nil
	}
}

func with(err error) func(context.Context, consumer.Message[int]) error {
	return func(context.Context, consumer.Message[int]) error { return err }
}

func lettersIn(results []consumertest.Result) (places []int) {
	for i, r := range results {
		if r.Letter != nil {
			places = append(places, i)
		}
	}
	return places
}

func TestAFailedCallIsSplitAndOnlyTheBadRowIsCharged(t *testing.T) {
	for name, c := range map[string]struct {
		fail     func(context.Context, consumer.Message[int]) error
		reason   letter.Reason
		attempts int
	}{
		"an error":   {with(errBadRow), letter.Exhausted, 3},
		"in doubt":   {with(errors.New("insert: HTTP 500")), letter.Exhausted, 3},
		"Permanent":  {with(consumer.Permanent(errBadRow)), letter.Rejected, 1},
		"RetryAfter": {with(consumer.RetryAfter(time.Second, errBadRow)), letter.Exhausted, 3},
		"a panic":    {func(context.Context, consumer.Message[int]) error { panic("nil map") }, letter.Exhausted, 3},
		"a wrapped Fail": {func(_ context.Context, m consumer.Message[int]) error {
			return fmt.Errorf("rolled back: %w", m.Fail(errBadRow))
		}, letter.Exhausted, 3},
		"two wrapped Fails": {func(_ context.Context, m consumer.Message[int]) error {
			return fmt.Errorf("rolled back: %w, %w", m.Fail(errBadRow), m.Fail(errBadRow))
		}, letter.Exhausted, 3},
	} {
		t.Run(name, func(t *testing.T) {
			tb := &table{check: onRow(c.fail, 41)}
			got := consumertest.NewBatch(t, func(ctx context.Context, batch rows) error {
				assert.False(t, len(batch) > 1 && slices.ContainsFunc(batch, func(m consumer.Message[int]) bool { return m.Attempt > 1 }))
				return tb.insert(ctx, batch)
			}, consumertest.WithSettings("batch_size: 64")).Run(numbers(64)...)

			require.Equal(t, []int{41}, lettersIn(got))
			assert.Equal(t, c.reason, got[41].Letter.Reason)
			assert.Equal(t, c.attempts, got[41].Letter.Attempts)
			assert.Len(t, tb.written, 63)
			assert.LessOrEqual(t, len(slices.DeleteFunc(tb.calls, func(call []int) bool { return slices.Equal(call, []int{41}) })), 13)
			assert.False(t, slices.ContainsFunc(got, func(r consumertest.Result) bool { return r.Handled && r.Held }))
		})
	}
}

func TestASkipThatEndsACallAcknowledgesNoOtherRow(t *testing.T) {
	named := func(_ context.Context, m consumer.Message[int]) error { return m.Fail(consumer.Skip()) }
	wrapped := func(ctx context.Context, m consumer.Message[int]) error {
		return fmt.Errorf("row 3: %w", named(ctx, m))
	}
	for name, c := range map[string]struct {
		skip    func(context.Context, consumer.Message[int]) error
		options []consumertest.Option
		keys    []string
	}{
		"bare":                  {with(consumer.Skip()), nil, nil},
		"wrapped":               {wrapped, nil, nil},
		"named, all or nothing": {named, []consumertest.Option{consumer.AllOrNothing()}, nil},
		"named, within its key": {named, []consumertest.Option{consumer.AllOrNothing(), consumertest.WithSettings(orderedTopic)}, []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			tb := &table{check: onRow(c.skip, 3)}
			got := consumertest.NewBatch(t, tb.insert, c.options...).Run(numbers(8, c.keys...)...)

			assert.ElementsMatch(t, []int{0, 1, 2, 4, 5, 6, 7}, tb.written)
			assert.Empty(t, lettersIn(got))
			for i, r := range got {
				assert.Equal(t, i == 3, r.Skipped, i)
			}
		})
	}
}

func TestNamedRowsFailByThemselvesAndRetryTogether(t *testing.T) {
	var sizes []int
	got := consumertest.NewBatch(t, func(_ context.Context, batch rows) error {
		sizes = append(sizes, len(batch))
		slices.Reverse(batch)
		var errs []error
		for _, m := range batch {
			switch {
			case m.Body == 0:
				errs = append(errs, m.Fail(consumer.Permanent(errBadRow)))
			case m.Body == 1:
				errs = append(errs, m.Fail(consumer.Skip()))
			case m.Body%2 == 0 && m.Attempt == 1:
				errs = append(errs, m.Fail(nil))
			}
		}
		return errors.Join(errs...)
	}, consumertest.WithSettings("{batch_size: 100, retry: {backoff: {fixed: 1m}}}")).Run(numbers(100)...)

	assert.Equal(t, []int{100, 49}, sizes)
	assert.Equal(t, []int{0}, lettersIn(got))
	assert.True(t, got[1].Skipped)
	assert.True(t, got[2].Handled)
}

func TestAnErrorBesideANamedOneFailsTheOtherRows(t *testing.T) {
	tb := &table{check: onRow(func(_ context.Context, m consumer.Message[int]) error {
		return errors.Join(m.Fail(consumer.Permanent(errBadRow)), errors.New("the commit failed"))
	}, 3)}
	got := consumertest.NewBatch(t, tb.insert).Run(numbers(8)...)

	assert.Equal(t, []int{3}, lettersIn(got))
	assert.ElementsMatch(t, []int{0, 1, 2, 4, 5, 6, 7}, tb.written)
}

func TestABodyThatDoesNotDecodeIsLeftOut(t *testing.T) {
	messages := numbers(4)
	messages[1].Body, messages[2].Body = "{", "panic"
	unwrap := consumer.WithUnwrapper(func(_ context.Context, raw string) (string, error) {
		if raw == "panic" {
			panic(raw)
		}
		return raw, nil
	})
	var tb table
	got := consumertest.NewBatch(t, tb.insert, unwrap).Run(messages...)

	assert.Equal(t, [][]int{{0, 3}}, tb.calls)
	require.Equal(t, []int{1, 2}, lettersIn(got))
	assert.Equal(t, letter.Malformed, got[1].Letter.Reason)
	assert.Empty(t, got[1].Runs)
}

func TestACallThatIsNotServedIsNotSplit(t *testing.T) {
	var tb table
	c := consumertest.NewBatch(t, tb.insert, consumertest.WithSettings("batch_size: 50"))
	end := c.Now().Add(time.Minute)
	tb.check = func(context.Context, rows) error {
		return map[bool]error{true: errors.New("dial tcp 127.0.0.1:5439: connect: connection refused")}[c.Now().Before(end)]
	}
	got := c.Run(numbers(50)...)

	assert.True(t, got[0].Handled && got[0].Held)
	for _, call := range tb.calls {
		assert.Len(t, call, 50)
	}
}

func TestACallHasOneRowOfEachKeyUnlessItIsAllOrNothing(t *testing.T) {
	topic := consumertest.WithSettings(orderedTopic)
	var one, all table
	consumertest.NewBatch(t, one.insert, topic).Run(numbers(5, "a", "b")...)
	consumertest.NewBatch(t, all.insert, topic, consumer.AllOrNothing()).Run(numbers(5, "a", "b")...)

	assert.Equal(t, [][]int{{0, 1}, {2, 3}, {4}}, one.calls)
	assert.Equal(t, [][]int{{0, 2, 4, 1, 3}}, all.calls)
}

func TestAllOrNothingKeepsAKeyInOrderAroundABadRow(t *testing.T) {
	named := func(_ context.Context, m consumer.Message[int]) error { return m.Fail(errBadRow) }
	for name, check := range map[string]func(context.Context, rows) error{"unnamed": onRow(with(errBadRow), 0, 21), "named": onRow(named, 0, 21)} {
		t.Run(name, func(t *testing.T) {
			tb, messages := &table{check: check}, numbers(60, "a", "b")
			messages[30].Body = "{"
			got := consumertest.NewBatch(t, tb.insert, consumer.AllOrNothing(), consumertest.WithSettings("{batch_size: 12, "+orderedTopic+"}")).Run(messages...)

			assert.Equal(t, []int{0, 21, 30}, lettersIn(got))
			assert.Len(t, tb.written, 57)
			for key := range 2 {
				assert.IsIncreasing(t, slices.DeleteFunc(slices.Clone(tb.written), func(n int) bool { return n%2 != key }))
			}
			for _, call := range tb.calls {
				assert.LessOrEqual(t, len(call), 12)
			}
		})
	}
}

func TestStrictOrderParksTheRowsBehindABadOne(t *testing.T) {
	messages := numbers(6, "a", "b")
	messages[2].Body = "{"
	var tb table
	got := consumertest.NewBatch(t, tb.insert, consumer.AllOrNothing(), consumertest.WithSettings("{strict_order: true, "+orderedTopic+"}")).Run(messages...)

	assert.Equal(t, []int{0, 1, 3, 5}, tb.written)
	assert.True(t, got[4].Parked)
}

// fatal is a test that keeps the text of its failure, and stops by a panic.
type fatal struct {
	testing.TB
	text string
}

func (f *fatal) Fatalf(format string, args ...any) {
	f.text = fmt.Sprintf(format, args...)
	panic(f)
}

func TestWhatABatchHandlerCannotUse(t *testing.T) {
	f := &fatal{TB: t}
	pass := func(ctx context.Context, _ consumer.Message[consumer.Undecoded], next func(context.Context) error) error {
		return next(ctx)
	}
	assert.Panics(t, func() { consumertest.NewBatch(f, new(table).insert, consumer.WithMiddleware(pass)) })
	assert.Contains(t, f.text, "a batch handler cannot use it")

	once := consumer.Once(with(nil), consumer.OnceOptions[int]{})
	got := consumertest.NewBatch(t, func(ctx context.Context, batch rows) error { return once(ctx, batch[0]) }).Run(numbers(1)...)
	require.NotNil(t, got[0].Letter)
	assert.True(t, strings.HasPrefix(got[0].Letter.Error, "consumer.Once cannot be used in a batch handler"))
}
