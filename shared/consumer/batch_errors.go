package consumer

import (
	"errors"
	"reflect"

	"github.com/siding-dlq/siding/shared/internal/engine"
)

// Fail returns the error by which a [BatchHandler] says that m failed. The outcome is as if a [Handler]
// had returned err, which may come from [Permanent], [RetryAfter], [Unavailable] or [Skip].
//
// Return it as it is, or joined to others with errors.Join. Every message without such an error counts as handled, so finish
// those messages before you return. If you wrap it in another error, the whole call fails.
func (m Message[T]) Fail(err error) error {
	if err == nil { // so that a mistake cannot acknowledge a message
		err = errors.New("failed with no error given")
	}
	return &messageError{m.run.member, err}
}

// messageError is the error of one member of a call.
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
	case !firstOfKeyNamed: // split the call, as a message spends no attempt until those ahead of it have run
		return err
	}
	for i := range members {
		if members[i].Err == nil {
			members[i].Err = engine.ErrUndone
		}
	}
	return nil
}

// joinType is the type of errors.Join's result. Only this type is split. Other errors that wrap several, as from fmt.Errorf
// with more than one %w, may describe a failure of the whole call.
var joinType = reflect.TypeOf(errors.Join(errors.ErrUnsupported, errors.ErrUnsupported))

// sortErrors splits joined errors into two lists: the errors from Message.Fail for one of members, and all others.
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
