// Package bench holds the benchmarks that scripts/bench runs, and the checks on
// what a function's binary holds. docs/reference/benchmarks.md gives the method.
package bench
