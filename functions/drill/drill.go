package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// actions are the values of a drill's "do" field.
var actions = []string{"ok", "fail", "permanent", "unavailable", "unreachable", "panic", "gopanic", "hang", "crash"}

// drill is a message's body.
type drill struct {
	ID      string     `json:"id"`
	Do      string     `json:"do"`
	Times   *int       `json:"times"`
	Until   *time.Time `json:"until"`
	SleepMS int32      `json:"sleep_ms"`
	// Error replaces the text of the failure.
	Error string `json:"error"`
	// Once, if set, is the drill's key for consumer.Once. Without it the drill runs each time it is delivered.
	Once string `json:"once"`
	// UntilReplayIn, if set, is a function's name. The drill then misbehaves only in that function, and not when it is
	// replayed.
	UntilReplayIn string `json:"until_replay_in"`
}

// UnmarshalJSON refuses JSON that is not a drill, so such a message is dead-lettered as malformed.
func (d *drill) UnmarshalJSON(data []byte) error {
	type plain drill
	if err := json.Unmarshal(data, (*plain)(d)); err != nil {
		return err
	}
	if d.ID == "" {
		return errors.New("a drill needs an id")
	}
	if !slices.Contains(actions, d.Do) {
		return fmt.Errorf("do must be one of %s", strings.Join(actions, ", "))
	}
	return nil
}

func (d *drill) misbehaves(attempt int, now time.Time) bool {
	if d.Do == "ok" {
		return false
	}
	if d.Times == nil && d.Until == nil {
		return true
	}
	return (d.Times != nil && attempt <= *d.Times) || (d.Until != nil && now.Before(*d.Until))
}
