// Package faulttest sends numbered messages through real network faults on
// loopback, and checks the promise for writes. It has only tests, and is a module
// of its own because it speaks raw HTTP/2.
package faulttest
