package list

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// These structs are the data of checkpoint format 3 and cursor format 2, which users have
// stored. A JSON name must never change. A field may be added if a token without it stays right.

type stored struct {
	List     uint64         `json:"List"` // the hash of its name
	Walk     storedWalk     `json:"Walk"`
	Messages storedMessages `json:"Messages,omitzero"`
}

type storedWalk struct {
	Stage     stageID `json:"Stage"`
	Delivered int     `json:"Delivered"`
	// Of the server.
	Began int64 `json:"Began"`
	Size  int   `json:"Size"`
	Total int   `json:"Total"`
	// Of the stage.
	Opening   storedOpening `json:"Opening,omitzero"`
	Scan      storedScan    `json:"Scan,omitzero"`
	ClimbFrom int64         `json:"ClimbFrom,omitempty"`
	Bound     storedBound   `json:"Bound,omitzero"` // optional
	// Only a cursor has it.
	Round storedRound `json:"Round,omitzero"`
}

type storedOpening struct {
	Pages int    `json:"Pages"`
	Limit int    `json:"Limit"`
	Last  uint64 `json:"Last"`
}

type storedScan struct {
	Climbs bool         `json:"Climbs,omitempty"`
	Fits   orders       `json:"Fits"`
	By     orders       `json:"By"`
	Ties   orders       `json:"Ties"`
	Tied   int          `json:"Tied,omitempty"`
	Mark   storedKey    `json:"Mark,omitzero"`
	Split  int          `json:"Split,omitempty"`
	Search storedSearch `json:"Search,omitzero"` // optional
}

type storedKey struct {
	ID      string `json:"ID,omitempty"`
	Created int64  `json:"Created,omitempty"`
	Updated int64  `json:"Updated,omitempty"`
}

type storedSearch struct {
	Low    int `json:"Low"`
	High   int `json:"High"`
	Stride int `json:"Stride"`
	Misses int `json:"Misses"`
	Next   int `json:"Next"`
}

type storedBound struct {
	NewAfter int64 `json:"After,omitempty"`
	Length   int   `json:"Length,omitempty"`
	OldItems int   `json:"OldItems,omitempty"`
	NewItems int   `json:"NewItems,omitempty"`
}

type storedRound struct {
	Since     int64  `json:"Since,omitempty"`
	Head      int64  `json:"Head,omitempty"`
	Newest    int64  `json:"Newest,omitempty"`
	WasProven bool   `json:"WasProven,omitempty"`
	Fits      orders `json:"Fits"`
	Falls     int    `json:"Falls,omitempty"`
}

type storedMessages struct {
	Trust        int `json:"Trust"`
	Confirmed    int `json:"Confirmed,omitempty"`
	Contradicted int `json:"Contradicted,omitempty"`
	Visited      int `json:"Visited,omitempty"`
	// Recent has the hashes of the chats that were read last, big-endian.
	Recent []byte `json:"Recent,omitempty"`
	// Chat is the hash of the chat that is partly read, up to ChatWalk.
	Chat     uint64      `json:"Chat,omitempty"`
	ChatWalk *storedWalk `json:"ChatWalk,omitempty"`
}

const hashSize = 8

func storedHash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

func (s *storedWalk) isPlausible(plan Plan) bool {
	counts := []int{s.Opening.Pages, s.Opening.Limit, s.Scan.Split, s.Size, s.Delivered, s.Total, s.Bound.Length}
	areCounts := slices.Min(counts) >= 0 && slices.Max(counts) <= 2*maxOffset
	areSmall := max(s.Opening.Limit, s.Size) <= MaxLimit && len(s.Scan.Mark.ID) <= maxIDLength
	return areCounts && areSmall && plan.has(s.Stage)
}

func (s *storedMessages) isPlausible() bool {
	hasHashes := len(s.Recent)%hashSize == 0 && len(s.Recent) <= MaxLimit*hashSize
	hasChatWalk := s.ChatWalk == nil || s.ChatWalk.Stage == newMessages && s.ChatWalk.isPlausible(newMessagesPlan)
	return hasHashes && hasChatWalk && s.Visited >= 0
}

// place returns where the walk stands.
func (w *Walk[T]) place() storedWalk {
	s := storedWalk{
		Stage: w.stageID, Delivered: w.delivered, Round: w.round.stored(),
		Began: w.server.began, Size: w.server.size, Total: w.server.total,
	}
	if w.stage != nil {
		w.stage.store(&s)
	}
	return s
}

// moveTo puts a new walk in a place.
func (w *Walk[T]) moveTo(s storedWalk) {
	w.delivered, w.server.began, w.server.size, w.server.total = s.Delivered, s.Began, s.Size, s.Total
	*w.round = s.Round.live()
	w.enter(s.Stage)
	switch stage := w.stage.(type) {
	case *opening[T]:
		stage.pages, stage.last, stage.bound = s.Opening.Pages, s.Opening.Last, s.liveBound()
		if s.Opening.Limit > 0 {
			stage.limit = s.Opening.Limit
		}
	case *descent[T]:
		stage.scan, stage.climbFrom, stage.bound = s.Scan.live(), s.ClimbFrom, s.liveBound()
		if s.Scan.Climbs {
			w.stage = &climb[T]{scanner: stage.scanner, round: w.round, purpose: s.Stage}
		}
	case *climb[T]:
		stage.scan, stage.bound = s.Scan.live(), s.liveBound()
	}
	w.beginHolding(nil)
}

func (o *opening[T]) store(s *storedWalk) {
	if o.pages > 0 {
		s.Opening = storedOpening{Pages: o.pages, Limit: o.limit, Last: o.last}
	}
	s.Bound = o.bound.stored()
}

func (d *descent[T]) store(s *storedWalk) {
	d.scanner.store(s)
	s.ClimbFrom = d.climbFrom
	if d.doubt != nil { // the short page has not been delivered yet
		s.Scan = storedScanOf(d.doubt.before)
	}
}

func (s *scanner[T]) store(into *storedWalk) {
	into.Scan, into.Bound = storedScanOf(s.scan), s.bound.stored()
}

func (*passes[T]) store(*storedWalk) {}

func (b bound) stored() storedBound {
	return storedBound{NewAfter: b.newAfter, Length: b.length, OldItems: b.oldItems, NewItems: b.newItems}
}

func (s *storedWalk) liveBound() bound {
	b := bound{newAfter: s.Bound.NewAfter, length: s.Bound.Length, oldItems: s.Bound.OldItems, newItems: s.Bound.NewItems}
	if b.newAfter == 0 { // the token has no length, and the list is at least as long as each of these
		b.length = max(s.Total, s.Scan.Split, s.Delivered)
	}
	return b
}

func storedScanOf(s scan) storedScan {
	return storedScan{
		Climbs: s.climbs, Fits: s.fits, By: s.by, Ties: s.ties, Tied: s.tied, Mark: storedKey(s.mark), Split: s.split,
		Search: storedSearch{Low: s.search.low, High: s.search.high, Stride: s.search.stride, Misses: s.search.misses, Next: s.search.next},
	}
}

func (s storedScan) live() scan {
	return scan{
		climbs: s.Climbs, fits: s.Fits, by: s.By, ties: s.Ties, tied: s.Tied, mark: Key(s.Mark), split: s.Split,
		search: search{low: s.Search.Low, high: s.Search.High, stride: s.Search.Stride, misses: s.Search.Misses, next: s.Search.Next},
	}
}

func (r *round) stored() storedRound {
	return storedRound{Since: r.since, Head: r.head, Newest: r.newest, WasProven: r.wasProven, Fits: r.fits, Falls: r.falls}
}

func (s storedRound) live() round {
	return round{since: s.Since, head: s.Head, newest: s.Newest, wasProven: s.WasProven, fits: s.Fits, falls: s.Falls}
}
