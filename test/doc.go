// Package test is the root of a module for benchmarks and for tests with real
// servers. It is separate so that users of the SDK do not get its dependencies.
package test
