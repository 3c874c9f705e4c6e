package faults

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
)

const (
	storedReply  = `{"success":true,"data":{"id":"m1","text":"stored"}}`
	refusalReply = `{"success":false,"message":"Try again"}`
)

// A store counts how often the server has stored each numbered message.
type store struct {
	mu     sync.Mutex
	counts map[int]int
}

func newStore() *store { return &store{counts: map[int]int{}} }

// add stores the message in a request's body, unless the body is cut short.
func (s *store) add(body []byte) {
	var m struct{ Content string }
	if err := json.Unmarshal(body, &m); err != nil {
		return
	}
	number, err := strconv.Atoi(strings.TrimSpace(m.Content))
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[number]++
}

func (s *store) count(number int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[number]
}

const noFault = -1

// A faultMix gives one request in five a fault. It uses each kind once before it
// repeats any, so that even a short run meets them all.
type faultMix struct {
	kinds int

	mu       sync.Mutex
	rng      *rand.Rand
	upcoming []int
}

func newFaultMix(kinds int) *faultMix {
	return &faultMix{kinds: kinds, rng: rand.New(rand.NewPCG(*seed, 0))}
}

// next returns a number below kinds, or noFault.
func (m *faultMix) next() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.upcoming) == 0 {
		m.upcoming = m.rng.Perm(5 * m.kinds)
	}
	fault := m.upcoming[0]
	m.upcoming = m.upcoming[1:]
	if fault >= m.kinds {
		return noFault
	}
	return fault
}
