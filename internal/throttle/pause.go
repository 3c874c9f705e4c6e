package throttle

import "time"

const (
	// capHint is the shortest Retry-After with which a 429's lower limit is believed.
	// With a shorter one, the reported limit may be per second.
	capHint = 5 * time.Second
	// capHold is how long such a lower limit is kept before a higher rate is tried.
	capHold = 5 * time.Minute
	// reportedPer is the window that a reported limit is taken to be for.
	// Applied to a longer one, 60 a minute would become 60 an hour.
	reportedPer = time.Minute
)

// margin is how much longer a pause lasts than the server asked. Refused calls wake
// within that time, so they are back in the queue before later calls can pass them.
func margin(hint time.Duration) time.Duration {
	return min(hint/4, 500*time.Millisecond)
}

func (s *State) startPause(rate Rate, o Outcome) {
	if o.RetryAfter <= 0 {
		return
	}
	until := o.Now.Add(o.RetryAfter)
	switch {
	case o.Now.After(s.PausedUntil), o.Now.Sub(s.PausedAt) >= rate.Per:
		s.PausedAt, s.PausedUntil = o.Now, until
	case until.After(s.PausedUntil):
		s.PausedUntil = until
	}
}

func (s *State) pause(rate Rate, r Request) Grant {
	length := s.PausedUntil.Sub(s.PausedAt)
	end := s.PausedUntil.Add(margin(length))
	if !end.After(r.Now) {
		return Grant{}
	}
	// A caller that will not wait out a long pause may try again after one window.
	// Otherwise one Retry-After of a day would fail every call for a day.
	if length > r.MaxWait && r.Now.Sub(s.PausedAt) >= rate.Per {
		return Grant{}
	}
	return Grant{Wait: end.Sub(r.Now), Pause: max(s.PausedUntil.Sub(r.Now), 0)}
}

// adapt lowers our limit by what a 429 reports. A reported limit that is higher
// than ours is ignored, because it may be per hour.
func (s *State) adapt(rate Rate, o Outcome) {
	share, ceiling := s.share(rate, o.Now), s.ceiling(rate, o.Now)
	isLower := o.Limit > 0 && o.Limit < ceiling && rate.Per <= reportedPer
	switch {
	case isLower && (o.RetryAfter >= capHint || o.Limit == s.Cap):
		s.Cap, s.CapUntil = o.Limit, o.Now.Add(capHold)
	case o.Limit == ceiling && o.Now.After(s.CleanFrom):
		// We kept this limit, so someone else uses the key. CleanFrom makes all
		// the 429s of one pause a single cut.
		share = min(share, ceiling)
		share = max(share-(share+3)/4, ceiling/4, 1)
	}
	s.Share, s.CutFrom = share, rate.N
	if end := o.Now.Add(min(max(o.RetryAfter, time.Second), rate.Per)); end.After(s.CleanFrom) {
		s.CleanFrom = end
	}
}

// share returns the limit after a cut. It regains one slot for each window without a 429.
func (s *State) share(rate Rate, now time.Time) int {
	wasRaised := s.CutFrom > 0 && rate.N > s.CutFrom
	if s.Share == 0 || wasRaised {
		return rate.N
	}
	clean := int(max(now.Sub(s.CleanFrom), 0) / rate.Per)
	return s.Share + min(clean, rate.N-s.Share)
}

// ceiling returns the lower limit that the server reported, if any. After capHold it adds
// 1, 2, 4, … slots, doubling each window. If the server's limit still holds, that costs
// one 429. If it is gone, the full rate is back within a few windows.
func (s *State) ceiling(rate Rate, now time.Time) int {
	switch {
	case s.Cap == 0:
		return rate.N
	case now.Before(s.CapUntil):
		return min(s.Cap, rate.N)
	}
	windows := min(now.Sub(s.CapUntil)/rate.Per, 30)
	return s.Cap + min(1<<windows, rate.N-s.Cap)
}
