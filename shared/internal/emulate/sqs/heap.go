package sqs

import "container/heap"

// indexedHeap is a heap whose items store their own index, so that any item can be
// removed without a search. An index counts from 1; 0 means not in the heap.
type indexedHeap[T any] struct {
	items  []T
	before func(a, b T) bool
	index  func(T) *int
}

func (o *indexedHeap[T]) first() (item T, ok bool) {
	if len(o.items) == 0 {
		return item, false
	}
	return o.items[0], true
}

func (o *indexedHeap[T]) add(item T) { heap.Push(o, item) }

func (o *indexedHeap[T]) remove(item T) {
	if at := *o.index(item); at > 0 {
		heap.Remove(o, at-1)
	}
}

func (o *indexedHeap[T]) Len() int           { return len(o.items) }
func (o *indexedHeap[T]) Less(i, j int) bool { return o.before(o.items[i], o.items[j]) }

func (o *indexedHeap[T]) Swap(i, j int) {
	o.items[i], o.items[j] = o.items[j], o.items[i]
	*o.index(o.items[i]), *o.index(o.items[j]) = i+1, j+1
}

func (o *indexedHeap[T]) Push(item any) {
	o.items = append(o.items, item.(T))
	*o.index(item.(T)) = len(o.items)
}

func (o *indexedHeap[T]) Pop() any {
	var none T
	last := len(o.items) - 1
	item := o.items[last]
	o.items[last], o.items = none, o.items[:last]
	*o.index(item) = 0
	return item
}
