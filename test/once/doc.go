// Package once tests the promise of SendOnce from the outside: in a simulation
// with many kinds of fault, and by killing a real process. It has only tests.
package once
