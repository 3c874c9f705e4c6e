// Package faults sends numbered messages through real network faults on
// loopback, and checks the promise for writes. It has only tests.
package faults
