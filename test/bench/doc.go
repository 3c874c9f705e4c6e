// Package bench compares the SDK with other ways of doing the same work. It has
// only tests and benchmarks; the pages under docs/ give their commands and figures.
package bench
