// Package mocklink is what the client and package mock share without making it public.
package mocklink

import "github.com/qwetty-go/qwetty/internal/clock"

// APIKey is the one key that the mock accepts. It is no secret, so the client
// sends it over plain http to any host.
const APIKey = "qwetty-mock-key"

// WithClock returns a qwetty.Option that puts a client on the clock. Package qwetty sets this
// variable. The result has the type any, because importing qwetty here would be a cycle.
var WithClock func(clock.Clock) any
