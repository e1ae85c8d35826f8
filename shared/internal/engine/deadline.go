package engine

import (
	"context"
	"sync"
	"time"
)

// runContext acts like context.WithDeadline, but creates that context only when the handler first uses
// it. Creating one would add a tenth to a healthy message's CPU time.
type runContext struct {
	parent   context.Context
	deadline time.Time

	mu     sync.Mutex
	made   context.Context
	cancel context.CancelFunc
	ended  bool
}

func (c *runContext) Deadline() (time.Time, bool) { return c.get().Deadline() }
func (c *runContext) Done() <-chan struct{}       { return c.get().Done() }
func (c *runContext) Err() error                  { return c.get().Err() }
func (c *runContext) Value(key any) any           { return c.get().Value(key) }

func (c *runContext) get() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made == nil {
		if c.made, c.cancel = context.WithDeadline(c.parent, c.deadline); c.ended {
			c.cancel()
		}
	}
	return c.made
}

func (c *runContext) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended = true; c.made != nil {
		c.cancel()
	}
}
