package ledgertest_test

import (
	"testing"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledgertest"
)

func TestMemoryLedger(t *testing.T) {
	l := qwetty.NewMemoryLedger()
	ledgertest.Run(t, l, l, nil)
}
