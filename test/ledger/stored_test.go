package ledger

import (
	"encoding/json"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledgertest"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/webhook"
)

// The fixture is frozen: never change it. It was stored 13 hours and 3 seconds into a bubble.
func TestStoredRecordsStillOpen(t *testing.T) {
	var records map[string]string
	saved, err := os.ReadFile("testdata/records-format1.json")
	if err := errors.Join(err, json.Unmarshal(saved, &records)); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(13*time.Hour + 3*time.Second)
		l := hoarder{qwetty.NewMemoryLedger()}
		for key, value := range records {
			ledgertest.WantSwap(t, l, key, nil, []byte(value), true)
		}
		g, err := qwetty.NewSharedLimiter(l, "shop", 3, time.Minute).Take(t.Context(), qwetty.SlotRequest{Now: time.Now()})
		if err != nil || g.Wait.Round(time.Second) != 57*time.Second {
			t.Errorf("the limiter gave %+v and %v, want a wait of 57 s", g, err)
		}
		for id, want := range map[string]error{"handled": webhook.ErrHandled, "claimed": webhook.ErrClaimed, "released": nil} {
			finish, err := webhook.NewStore(l, "shop").Claim(t.Context(), id, time.Hour)
			if !errors.Is(err, want) {
				t.Errorf("the delivery %q gave %v, want %v", id, err, want)
			}
			if err == nil {
				_ = finish(true)
			}
		}
		c := budgeted(mock.New(t), l, 100)
		wantLeft(t, c, 98)
		time.Sleep(32*day - 13*time.Hour)
		wantLeft(t, c, 99)
	})
}
