package list_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/internal/token"
)

// A frozenShop is the server that tokens-0.2.jsonl and tokens-0.3.jsonl were written against, so it must not change.
// It has 450 chats with a message each, and 250 messages in the eighth to be active.
type frozenShop struct {
	NoTotal, IgnoresSort, IsNew, FixedPages bool
	// hasExtra adds a chat, whose deletion shows a crawl that the list changes.
	hasExtra bool
	// isLazy dates each chat long before its message.
	isLazy   bool
	requests int
}

type frozenRow struct {
	id               string
	created, updated time.Time
}

var frozenStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *frozenShop) chats() (rows []frozenRow) {
	for i := range 450 {
		created := frozenStart.Add(time.Duration(i) * time.Minute)
		row := frozenRow{fmt.Sprintf("c%03d", i*7%450), created, frozenStart.Add(time.Duration(24+i*11%450) * time.Hour)}
		if s.IsNew {
			row.id, row.updated = fmt.Sprintf("c%03d", i), created
		}
		rows = append(rows, row)
	}
	if s.hasExtra {
		rows = append(rows, frozenRow{"extra", frozenStart.Add(999 * time.Hour), frozenStart.Add(999 * time.Hour)})
	}
	return rows
}

func (s *frozenShop) messages(chat frozenRow) (rows []frozenRow) {
	n := 1
	if chat.updated.Equal(frozenStart.Add((24 + 7) * time.Hour)) {
		n = 250
	}
	for i := range n {
		at := chat.updated.Add(-time.Duration(i) * time.Second)
		if s.isLazy {
			at = at.Add(time.Hour)
		}
		rows = append(rows, frozenRow{fmt.Sprint(chat.id, "-", i), at, at})
	}
	return rows
}

func (s *frozenShop) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests++
	rows, query := s.chats(), r.URL.Query()
	if id, ok := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/chats/"), "/messages"); ok {
		rows = s.messages(rows[slices.IndexFunc(rows, func(chat frozenRow) bool { return chat.id == id })])
	}
	if s.IgnoresSort {
		query.Del("sort")
		query.Del("order")
	}
	slices.SortFunc(rows, map[string]func(a, b frozenRow) int{
		"updatedAt": func(a, b frozenRow) int { return b.updated.Compare(a.updated) },
		"createdAt": func(a, b frozenRow) int { return b.created.Compare(a.created) },
		"id":        func(a, b frozenRow) int { return strings.Compare(b.id, a.id) },
		"name":      func(a, b frozenRow) int { return strings.Compare(b.id[2:]+b.id, a.id[2:]+a.id) },
	}[cmp.Or(query.Get("sort"), "updatedAt")])
	if query.Get("order") == "asc" {
		slices.Reverse(rows)
	}
	page, _ := strconv.Atoi(query.Get("page"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	if s.FixedPages {
		limit = 20
	}
	var items []string
	for _, row := range rows[min((page-1)*limit, len(rows)):min(page*limit, len(rows))] {
		items = append(items, fmt.Sprintf(`{"id":%q,"createdAt":%d,"updatedAt":%d}`, row.id, row.created.Unix(), row.updated.Unix()))
	}
	meta := fmt.Sprintf(`{"total":%d}`, len(rows))
	if s.NoTotal {
		meta = "{}"
	}
	rec := httptest.NewRecorder()
	rec.Header().Set("Date", frozenStart.AddDate(0, 6, 0).Format(http.TimeFormat))
	fmt.Fprintf(rec, `{"data":[%s],"meta":%s}`, strings.Join(items, ","), meta)
	return rec.Result(), nil
}

// A frozenToken is a checkpoint or a cursor, with what had been delivered before it.
type frozenToken struct {
	Name, Kind, Sort string
	Shop             frozenShop
	Since            time.Time
	Token, Delivered string
}

func connect(t testing.TB, server testkit.Transport, opts ...qwetty.Option) *qwetty.Client {
	t.Helper()
	c, err := qwetty.NewClient(append(opts, qwetty.WithAPIKey("key"), qwetty.WithBaseURL("https://qwetty.invalid"),
		qwetty.WithHTTPClient(&http.Client{Transport: server}), qwetty.WithoutRateLimit())...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// A stageShop is the server that tokens-0.3-stages.jsonl was written against, so it must not
// change. Its fields lead a reading into each stage. A chat has one message, or 70 if its id ends in 31.
type stageShop struct {
	// These are the fields that chats and messages are sorted by, falling, unless the request names another.
	ChatOrder, MessageOrder string
	// Ignores and Refuses name the sorts that have no effect, and those that get a 400.
	Ignores, Refuses string `json:",omitempty"`
	// Grown chats were added during the reading, before the token was written.
	Grown int `json:",omitempty"`
	// IsNew means that ids rise with time, and that no chat was ever updated.
	IsNew bool `json:",omitempty"`
	// HasOddChat dates one chat long before its message.
	HasOddChat bool `json:",omitempty"`

	// hasChanged moves on by a day, in which some rows were deleted and some chats got a message.
	hasChanged bool
}

const (
	stageChats, stagePageSize = 60, 20
	longChat, oddChat         = "c031", "c038"
)

var (
	stageNow     = frozenStart.AddDate(0, 6, 0)
	stageChanged = stageNow.Add(12 * time.Hour)
)

func (s stageShop) chats() (rows []frozenRow) {
	for i := range stageChats + s.Grown {
		row := frozenRow{id: fmt.Sprintf("c%03d", i), created: frozenStart.Add(time.Duration(i) * time.Hour)}
		row.updated = row.created
		switch {
		case i >= stageChats:
			row.created = stageNow.Add(time.Duration(i) * time.Second)
			row.updated = row.created
		case !s.IsNew: // the chats were created in pairs, so that createdAt has ties
			row.created = frozenStart.Add(time.Duration(i*7%stageChats/2) * time.Minute)
			row.updated = frozenStart.Add(time.Duration(24+i*11%stageChats) * time.Hour)
		}
		rows = append(rows, row)
	}
	return rows
}

func (s stageShop) messages(chat frozenRow) (rows []frozenRow) {
	count, newest := 1, chat.updated
	if strings.HasSuffix(chat.id, "31") {
		count = 70
	}
	if chat.id == oddChat && s.HasOddChat {
		newest = newest.Add(time.Hour)
	}
	for i := range count {
		at := newest.Add(-time.Duration(i) * time.Second)
		rows = append(rows, frozenRow{fmt.Sprintf("%s-%02d", chat.id, i*3%count), at, at})
	}
	return rows
}

// lists returns the rows of each list by its path.
func (s stageShop) lists() map[string][]frozenRow {
	lists := map[string][]frozenRow{}
	for i, chat := range s.chats() {
		if s.hasChanged && i%7 == 0 {
			continue
		}
		messages := s.messages(chat)
		if s.hasChanged && chat.id == longChat {
			messages = slices.Concat(messages[3:30], messages[33:67])
		}
		if s.hasChanged && i%11 == 1 {
			chat.updated = stageChanged.Add(time.Duration(i) * time.Second)
			messages = append(messages, frozenRow{chat.id + "-new", chat.updated, chat.updated})
		}
		lists["/chats"] = append(lists["/chats"], chat)
		lists["/chats/"+chat.id+"/messages"] = messages
	}
	return lists
}

var stageSorts = map[string]func(a, b frozenRow) int{
	"updatedAt": func(a, b frozenRow) int { return b.updated.Compare(a.updated) },
	"createdAt": func(a, b frozenRow) int { return cmp.Or(b.created.Compare(a.created), strings.Compare(b.id, a.id)) },
	"id":        func(a, b frozenRow) int { return strings.Compare(b.id, a.id) },
	"name": func(a, b frozenRow) int {
		return cmp.Or(cmp.Compare(b.id[len(b.id)-1], a.id[len(a.id)-1]), strings.Compare(b.id, a.id))
	},
}

func (s stageShop) server() testkit.Transport {
	lists, date := s.lists(), stageNow
	if s.hasChanged {
		date = date.AddDate(0, 0, 1)
	}
	return func(r *http.Request) (*http.Response, error) {
		rec, query := httptest.NewRecorder(), r.URL.Query()
		rec.Header().Set("Date", date.Format(http.TimeFormat))
		field, isRising := query.Get("sort"), query.Get("order") == "asc"
		if slices.Contains(strings.Fields(s.Refuses), field) {
			rec.WriteHeader(http.StatusBadRequest)
			return rec.Result(), nil
		}
		ownOrder := s.MessageOrder
		if r.URL.Path == "/chats" {
			ownOrder = s.ChatOrder
		}
		if field == "" || slices.Contains(strings.Fields(s.Ignores), field) {
			field, isRising = ownOrder, false
		}
		rows := slices.SortedFunc(slices.Values(lists[r.URL.Path]), stageSorts[field])
		if isRising {
			slices.Reverse(rows)
		}
		page, _ := strconv.Atoi(query.Get("page"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		limit = min(limit, stagePageSize)
		var items []string
		for _, row := range rows[min((page-1)*limit, len(rows)):min(page*limit, len(rows))] {
			items = append(items, fmt.Sprintf(`{"id":%q,"createdAt":%d,"updatedAt":%d}`, row.id, row.created.Unix(), row.updated.Unix()))
		}
		fmt.Fprintf(rec, `{"data":[%s],"meta":{"total":%d}}`, strings.Join(items, ","), len(rows))
		return rec.Result(), nil
	}
}

// A stageToken is a checkpoint of format 3 or a cursor of format 2.
type stageToken struct {
	Name string
	// Reader is a key of storedStages.
	Reader string
	Shop   stageShop
	// Since is where the feed's round began.
	Since time.Time `json:",omitzero"`
	Token string
	// Delivered has the ids that came before the token. Repeats of them came again when the
	// code that wrote the token resumed it.
	Delivered string
	Repeats   int
}

// The fixture holds tokens as users have stored them. Never regenerate it.
func stageTokens(t *testing.T) (tokens []stageToken) {
	t.Helper()
	for line := range strings.Lines(readFile(t, "tokens-0.3-stages.jsonl")) {
		var f stageToken
		if err := json.Unmarshal([]byte(line), &f); err != nil {
			t.Fatal(err)
		}
		tokens = append(tokens, f)
	}
	return tokens
}

func (f stageToken) isCursor() bool { return strings.HasSuffix(f.Reader, ".Changes") }

// A stageItem is a chat or a message.
type stageItem struct{ ID string }

// A resumedReading is a Paginator or a Feed that was opened with a token.
type resumedReading struct {
	token    func() string
	readRest func() ([]string, error)
}

func resumedBy[T any](r reader[T], token func() string, id func(T) string) resumedReading {
	return resumedReading{token, func() ([]string, error) { return readIDs(r, id) }}
}

var stageCrawls = map[string]struct{ path, sort string }{
	"no order":         {"/chats", ""},
	"by name":          {"/chats", "name"},
	"by id":            {"/chats", "id"},
	"by createdAt":     {"/chats", "createdAt"},
	"sort in the path": {"/chats?sort=name", ""},
}

// open resumes f's reader at a token. It makes no request.
func (f stageToken) open(t *testing.T, server testkit.Transport, text string) resumedReading {
	t.Helper()
	requests := 0
	c := connect(t, func(r *http.Request) (*http.Response, error) {
		requests++
		if requests > 2000 {
			t.Fatal("the reading does not end")
		}
		return server(r)
	}, qwetty.WithLogger(slog.New(slog.DiscardHandler)))

	messageID := func(m qwetty.Message) string { return m.ID }
	switch f.Reader {
	case "Chats.Changes":
		feed := c.Chats.Changes(qwetty.ChangesParams{Cursor: text})
		return resumedBy(feed, feed.Cursor, func(c qwetty.Chat) string { return c.ID })
	case "Messages.Changes":
		feed := c.Messages.Changes(qwetty.ChangesParams{Cursor: text})
		return resumedBy(feed, feed.Cursor, messageID)
	case "one chat":
		return resumeCrawl(t, c.Messages.Paginate(longChat, qwetty.MessageListParams{}), text, messageID)
	default:
		crawl := stageCrawls[f.Reader]
		p := qwetty.Paginate[stageItem](c, crawl.path, qwetty.ListParams{Sort: crawl.sort})
		return resumeCrawl(t, p, text, func(item stageItem) string { return item.ID })
	}
}

func resumeCrawl[T any](t *testing.T, p *qwetty.Paginator[T], checkpoint string, id func(T) string) resumedReading {
	t.Helper()
	if err := p.Resume(checkpoint); err != nil {
		t.Fatal(err)
	}
	return resumedBy(p, p.Checkpoint, id)
}

// readRest returns the ids that come after a token, and the token at their end.
func (f stageToken) readRest(t *testing.T, text string) (ids []string, end string) {
	t.Helper()
	r := f.open(t, f.Shop.server(), text)
	ids, err := r.readRest()
	if err != nil {
		t.Fatal(err)
	}
	return ids, r.token()
}

// owed returns the ids that must still come. They are taken from the shop's rows, so that a
// reader that always loses an item cannot pass.
func (f stageToken) owed() (ids []string) {
	lists := f.Shop.lists()
	rows := lists["/chats"]
	switch f.Reader {
	case "one chat":
		rows = lists["/chats/"+longChat+"/messages"]
	case "Messages.Changes":
		delete(lists, "/chats")
		rows = slices.Concat(slices.Collect(maps.Values(lists))...)
	}
	delivered := strings.Fields(f.Delivered)
	for _, row := range rows {
		// A crawl may leave out what was created after it began. Only a climb back finds such
		// chats, and it stops once changes show that the list is not sorted by updatedAt.
		if !f.isCursor() && f.Shop.hasChanged && row.created.After(stageNow) {
			continue
		}
		isDue := !row.updated.Before(f.Since) && !slices.Contains(delivered, row.id)
		isDueAgain := f.isCursor() && !row.updated.Before(stageChanged)
		if isDue || isDueAgain {
			ids = append(ids, row.id)
		}
	}
	return ids
}

func withoutIDs(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(others, id) })
}

func TestATokenOfEveryStageResumesWithNothingLost(t *testing.T) {
	t.Parallel()
	for _, f := range stageTokens(t) {
		t.Run(f.Name, func(t *testing.T) {
			rest, _ := f.readRest(t, f.Token)
			if lost := withoutIDs(f.owed(), rest); len(lost) > 0 {
				t.Errorf("lost %v", lost)
			}
			// A reader that ignored the token and started over would lose nothing either.
			repeats := len(rest) - len(withoutIDs(rest, strings.Fields(f.Delivered)))
			if repeats > f.Repeats+stagePageSize {
				t.Errorf("%d items came again, want at most a page more than %d", repeats, f.Repeats)
			}

			f.Shop.hasChanged = true
			rest, end := f.readRest(t, f.Token)
			if f.isCursor() { // what changes during a round may come in the next
				next, _ := f.readRest(t, end)
				rest = append(rest, next...)
			}
			if lost := withoutIDs(f.owed(), rest); len(lost) > 0 {
				t.Errorf("lost %v, after the list had changed", lost)
			}
		})
	}
}

// The token's mark is the lowest id that has come. Read from the other end, it would hide all that are below it.
func TestATokenFromTheHighestIDGoesOnInItsDirection(t *testing.T) {
	t.Parallel()
	tokens := slices.DeleteFunc(stageTokens(t), func(f stageToken) bool {
		fields := f.fieldsOf(t, f.Token)
		return fields.stage() != "highest id first" || !fields.isSet("Walk.Scan.Split")
	})
	if len(tokens) == 0 {
		t.Fatal("no token is part of the way through that stage")
	}
	for _, f := range tokens {
		server, firstSort := f.Shop.server(), ""
		r := f.open(t, func(r *http.Request) (*http.Response, error) {
			firstSort = cmp.Or(firstSort, r.URL.Query().Get("sort")+" "+r.URL.Query().Get("order"))
			return server(r)
		}, f.Token)
		_, err := r.readRest()
		if err != nil || firstSort != "id desc" {
			t.Errorf("%s: got the sort %q and the error %v, want id desc", f.Name, firstSort, err)
		}
	}
}

// tokenFields has the JSON text of each value in a token, by a path such as "Walk.Scan.Split".
// It leaves out zero values, as a field that is absent is read as zero.
type tokenFields map[string]string

func (f stageToken) fieldsOf(t *testing.T, text string) tokenFields {
	t.Helper()
	kind := token.Kind{Name: "checkpoint", Prefix: "qw", Format: 3}
	if f.isCursor() {
		kind = token.Kind{Name: "cursor", Prefix: "qc", Format: 2}
	}
	format, data, err := kind.Open(text)
	if err != nil || format != kind.Format {
		t.Fatalf("got format %d and the error %v, want format %d", format, err, kind.Format)
	}
	fields := tokenFields{}
	fields.add(t, "", data)
	return fields
}

func (fields tokenFields) add(t *testing.T, path string, value []byte) {
	t.Helper()
	if slices.Contains([]string{"0", "false", `""`, "null"}, string(value)) {
		return
	}
	if !bytes.HasPrefix(value, []byte("{")) {
		fields[path] = string(value)
		return
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(value, &members); err != nil {
		t.Fatal(err)
	}
	for name, member := range members {
		fields.add(t, strings.TrimPrefix(path+"."+name, "."), member)
	}
}

func (fields tokenFields) isSet(path string) bool { return fields[path] != "" }

// pathsSetIn returns the fields that are set in at least one of the tokens.
func pathsSetIn(t *testing.T, tokens []stageToken) map[string]bool {
	t.Helper()
	paths := map[string]bool{}
	for _, f := range tokens {
		for path := range f.fieldsOf(t, f.Token) {
			paths[path] = true
		}
	}
	return paths
}

// Only the fields of the frozen tokens are compared, so a format may gain optional ones.
func TestATokenOfEveryStageKeepsItsFieldsWhenWrittenAgain(t *testing.T) {
	t.Parallel()
	tokens := stageTokens(t)
	frozenPaths := pathsSetIn(t, tokens)
	for _, f := range tokens {
		t.Run(f.Name, func(t *testing.T) {
			// A feed hands back a cursor that it could not open, which would pass for a faithful copy.
			// Opening drops white space, so only a cursor that was written again comes back without it.
			written := f.open(t, f.Shop.server(), f.Token+"\n").token()
			if strings.HasSuffix(written, "\n") {
				t.Fatal("the token did not open")
			}
			want, got := f.fieldsOf(t, f.Token), f.fieldsOf(t, written)
			for path := range frozenPaths {
				if got[path] != want[path] && !want.isUnused(path) {
					t.Errorf("%s is %s, want %s", path, cmp.Or(got[path], "zero"), cmp.Or(want[path], "zero"))
				}
			}
		})
	}
}

// isUnused reports whether no reader has ever looked at a field in this token's stage.
func (fields tokenFields) isUnused(path string) bool {
	stage := fields.stage()
	hasNoScan := stage == "first page" || stage == "all pages" || stage == "done" || strings.HasPrefix(stage, "passes")
	switch {
	case strings.HasSuffix(path, ".Allowance"), strings.HasSuffix(path, ".NewAfter"):
		return true
	case strings.HasSuffix(path, ".ClimbFrom"): // a climb has that time in its mark
		return stage == "done" || fields.isSet(strings.TrimSuffix(path, "ClimbFrom")+"Scan.Climbs")
	default:
		return hasNoScan && strings.HasPrefix(path, "Walk.Scan.")
	}
}

// stage names the stage that a token stands in.
func (fields tokenFields) stage() string {
	name := map[string]string{
		"0": "first page", "1": "all pages", "2": "changes", "5": "own order", "6": "lowest id first",
		"7": "highest id first", "8": "newest first", "9": "passes", "10": "done",
	}[cmp.Or(fields["Walk.Stage"], "0")]
	switch {
	case name == "changes" && fields.isSet("Walk.Round.Since") && !fields.isSet("Walk.Began"):
		name = "start of a later round"
	case name != "changes" && name != "done" && name != "passes" && fields.isSet("Walk.Scan.Climbs"):
		name += ", climbing back"
	}
	if fields["Messages.ChatWalk.Stage"] == "3" {
		name += ", in a chat"
	}
	return name
}

var (
	scanStages      = []string{"own order", "lowest id first", "highest id first", "newest first"}
	climbBackStages = withSuffix(scanStages, ", climbing back")
	roundStages     = slices.Concat([]string{"changes", "passes"}, scanStages, climbBackStages)
)

// storedStages has the stages that the fixture must have for each reader. None has stage 4, latest
// first: only the phone index reads in that order, and it has a fixture of its own. A cursor is never
// done, as the end of a round is stored as the start of the next.
var storedStages = map[string][]string{
	"no order":         slices.Concat([]string{"first page", "passes", "done"}, scanStages, climbBackStages),
	"by name":          slices.Concat([]string{"all pages", "passes", "done"}, scanStages, climbBackStages),
	"by id":            {"own order", "own order, climbing back", "lowest id first", "newest first", "newest first, climbing back", "passes", "done"},
	"by createdAt":     slices.Concat([]string{"own order, climbing back", "highest id first, climbing back", "passes", "done"}, scanStages),
	"one chat":         {"own order", "lowest id first", "newest first", "passes", "done"},
	"sort in the path": {"own order", "own order, climbing back", "passes", "done"},
	"Chats.Changes":    slices.Concat([]string{"start of a later round"}, roundStages),
	"Messages.Changes": slices.Concat([]string{"start of a later round"}, roundStages, withSuffix(roundStages, ", in a chat")),
}

func withSuffix(names []string, suffix string) (longer []string) {
	for _, name := range names {
		longer = append(longer, name+suffix)
	}
	return longer
}

// storedFields has every field of checkpoint format 3 and cursor format 2. Messages.ChatWalk is
// the same struct as Walk.
var storedFields = strings.Fields(`
	List
	Walk.Stage Walk.ClimbFrom Walk.Began Walk.Size Walk.Delivered Walk.Total Walk.Allowance Walk.NewAfter
	Walk.Opening.Pages Walk.Opening.Limit Walk.Opening.Last
	Walk.Scan.Climbs Walk.Scan.Fits Walk.Scan.By Walk.Scan.Ties Walk.Scan.Tied Walk.Scan.Split
	Walk.Scan.Mark.ID Walk.Scan.Mark.Created Walk.Scan.Mark.Updated
	Walk.Round.Since Walk.Round.Head Walk.Round.Newest Walk.Round.WasProven Walk.Round.Fits Walk.Round.Falls
	Messages.Trust Messages.Confirmed Messages.Contradicted Messages.Visited Messages.Recent Messages.Chat
	Messages.ChatWalk.Stage Messages.ChatWalk.Scan.Split Messages.ChatWalk.Scan.Mark.Created Messages.ChatWalk.Round.Since`)

// A stage or a field that no frozen token has could be lost with no test failing.
func TestTheFrozenTokensHaveEveryStageAndField(t *testing.T) {
	t.Parallel()
	tokens := stageTokens(t)
	stages := map[string][]string{}
	for _, f := range tokens {
		stages[f.Reader] = append(stages[f.Reader], f.fieldsOf(t, f.Token).stage())
	}
	for reader, want := range storedStages {
		for _, stage := range want {
			if !slices.Contains(stages[reader], stage) {
				t.Errorf("%s: no token is in the stage %q", reader, stage)
			}
		}
	}
	frozenPaths := pathsSetIn(t, tokens)
	for _, path := range storedFields {
		if !frozenPaths[path] {
			t.Errorf("no token sets %s", path)
		}
	}
}
