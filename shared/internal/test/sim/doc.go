// Package sim runs the production consumer, archiver, timer and replay through
// seeded faults, and judges what happened against each guarantee.
//
// It runs under testing/synctest, so timeouts and waits take no real time.
// Invocations overlap, as they do on Lambda. Each call and each handler takes a
// time of its own, to the nanosecond, so the clock alone orders them and a seed
// always gives the same history.
package sim
