package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty/internal/testkit"
)

// The local zone belongs to the whole process, so each zone gets a process of its own.
func TestSnoozesEastAndWestOfUTC(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"Asia/Jakarta", "America/Sao_Paulo"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^TestASnoozeTakesAsLongAsAsked$")
			cmd.Env = append(os.Environ(), "TEST_ZONE="+zone)
			out, err := cmd.CombinedOutput()
			if err != nil || !strings.Contains(string(out), "in the zone "+zone) {
				t.Errorf("got the error %v and the output:\n%s", err, out)
			}
		})
	}
}

func TestASnoozeTakesAsLongAsAsked(t *testing.T) {
	t.Log("in the zone", time.Local)
	f := newFixture(t).start()
	isIdle := func() bool {
		return f.db.QueryRow(`SELECT 1 FROM river_job WHERE state = 'completed'`).Scan(new(int)) == nil
	}
	if !testkit.Eventually(isIdle) {
		t.Fatal("the catch-up did not run")
	}
	f.SetQuota(0) // which snoozes a job for an hour
	f.Receive(f.chatID, "Hello?")
	f.await("scheduled 1")

	// River finds the jobs that are due with such a comparison of texts.
	var due string
	var isInAnHour bool
	err := f.db.QueryRow(`SELECT CAST(scheduled_at AS TEXT), scheduled_at BETWEEN datetime('now', '+55 minutes') AND datetime('now', '+61 minutes')
		FROM river_job WHERE state = 'scheduled'`).Scan(&due, &isInAnHour)
	if err != nil || !isInAnHour {
		t.Errorf("at %v the job is due at %q (%v), want in an hour", time.Now().UTC(), due, err)
	}
}
