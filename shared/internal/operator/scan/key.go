package scan

import "hash/maphash"

// key is a hash of a message's or a letter's ID. It takes a quarter of the ID's memory.
type key [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func keyOf(id string) key { return key{maphash.String(seeds[0], id), maphash.String(seeds[1], id)} }
