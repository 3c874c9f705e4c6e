package once

import "errors"

// ErrUnsettled marks an unknown outcome that a later SendOnce with the same key
// can still settle. An unknown outcome without it is unknown for good.
var ErrUnsettled = errors.New("call SendOnce again with the same key to settle it")
