package consumer

import (
	"errors"
	"reflect"

	"github.com/siding-dlq/siding/shared/internal/engine"
)

// Fail returns an error that a [BatchHandler] can return to report that m failed. The outcome for m is the same as if a
// [Handler] had returned err. The err argument may come from [Permanent], [RetryAfter], [Unavailable] or [Skip].
//
// Return the error unchanged, or join it to others with errors.Join. If you wrap it in any other way, the whole call fails.
// Every message without such an error counts as handled, so finish those messages before you return.
func (m Message[T]) Fail(err error) error {
	if err == nil { // so that a mistake cannot acknowledge a message
		err = errors.New("failed with no error given")
	}
	return &messageError{m.run.member, err}
}

// messageError is the error that Message.Fail returns. It belongs to one message of a batch.
type messageError struct {
	member *engine.Member
	err    error
}

func (e *messageError) Error() string { return e.err.Error() }
func (e *messageError) Unwrap() error { return e.err }

// assignErrors splits a batch handler's error, and stores each error from Message.Fail in its member. It returns the error that
// applies to the remaining members.
func assignErrors(err error, members []engine.Member, allOrNothing bool) error {
	named, unnamed := sortErrors(err, members)
	if len(named) == 0 {
		return err
	}
	var firstOfKeyNamed bool
	for _, e := range named {
		if e.member.Err == nil {
			e.member.Err = e.err
		} else {
			e.member.Err = errors.Join(e.member.Err, e.err)
		}
		firstOfKeyNamed = firstOfKeyNamed || !e.member.Follows
	}
	switch {
	case len(unnamed) > 0 && allOrNothing:
		return err
	case len(unnamed) == 1:
		return unnamed[0]
	case !allOrNothing:
		return errors.Join(unnamed...)
	case !firstOfKeyNamed: // split the call: a message spends no attempt until its key's earlier messages have run
		return err
	}
	for i := range members {
		if members[i].Err == nil {
			members[i].Err = engine.ErrUndone
		}
	}
	return nil
}

// joinType is the type of errors.Join's result, and is the only type that sortErrors splits. Other multi-errors, such as
// fmt.Errorf's with several %w, may describe a failure of the whole call.
var joinType = reflect.TypeOf(errors.Join(errors.ErrUnsupported, errors.ErrUnsupported))

// sortErrors splits a joined error into two lists. The first has the errors that Message.Fail returned for these members. The
// second has all the other errors.
func sortErrors(err error, members []engine.Member) (named []*messageError, unnamed []error) {
	switch e := err.(type) { //nolint:errorlint // an error that is wrapped names no message
	case nil:
		return nil, nil
	case *messageError:
		if e.member != nil && e.member.Place < len(members) && e.member == &members[e.member.Place] {
			return []*messageError{e}, nil
		}
	case interface{ Unwrap() []error }:
		if reflect.TypeOf(err) != joinType {
			break
		}
		for _, inner := range e.Unwrap() {
			n, u := sortErrors(inner, members)
			named, unnamed = append(named, n...), append(unnamed, u...)
		}
		return named, unnamed
	}
	return nil, []error{err}
}
