package sqs

import "container/heap"

// ordered is a heap whose items remember their place, so any can be removed
// without a search. A place counts from 1; 0 means not in the heap.
type ordered[T any] struct {
	items  []T
	before func(a, b T) bool
	place  func(T) *int
}

func (o *ordered[T]) first() (item T, ok bool) {
	if len(o.items) == 0 {
		return item, false
	}
	return o.items[0], true
}

func (o *ordered[T]) add(item T) { heap.Push(o, item) }

func (o *ordered[T]) remove(item T) {
	if at := *o.place(item); at > 0 {
		heap.Remove(o, at-1)
	}
}

func (o *ordered[T]) Len() int           { return len(o.items) }
func (o *ordered[T]) Less(i, j int) bool { return o.before(o.items[i], o.items[j]) }

func (o *ordered[T]) Swap(i, j int) {
	o.items[i], o.items[j] = o.items[j], o.items[i]
	*o.place(o.items[i]), *o.place(o.items[j]) = i+1, j+1
}

func (o *ordered[T]) Push(item any) {
	o.items = append(o.items, item.(T))
	*o.place(item.(T)) = len(o.items)
}

func (o *ordered[T]) Pop() any {
	var none T
	last := len(o.items) - 1
	item := o.items[last]
	o.items[last], o.items = none, o.items[:last]
	*o.place(item) = 0
	return item
}
