package campaign

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty"
)

// Config says what a campaign sends.
type Config struct {
	// Key is given to [qwetty.MessageService.Notify] as it is. Whoever has any message under
	// it gets no other, so a new message needs a new key.
	Key string
	// Template is a template's id, or else its exact name.
	Template string
	// TryAll makes a run try every recipient, and never stop with [ErrRefused].
	TryAll bool
}

// A Campaign is one template for a list of recipients. It never changes, and is safe for concurrent use.
type Campaign struct {
	client   *qwetty.Client
	cfg      Config
	template qwetty.Template
	rows     []row    // the valid ones
	skipped  []Result // the others
}

// A row is a recipient who can be sent to.
type row struct {
	Recipient
	number    string            // normalized, for comparing
	variables map[string]string // those that are sent
	due       time.Time         // when a run may try its copy of the row again
}

// New finds the template and checks the rows. It sends no message. The client needs [qwetty.WithLedger].
//
// A {{placeholder}} is filled by the variable of its name, or else of that name in lower case.
// A row is skipped if its number cannot be read, a variable is missing, blank or a spreadsheet's
// error such as #N/A, or an earlier valid row has its number. An empty list is allowed.
//
// An unknown template is [qwetty.ErrNotFound]. It is [qwetty.ErrValidation] to have no key, no
// ledger, a name that several templates have, or rows of which none is valid.
func New(ctx context.Context, client *qwetty.Client, cfg Config, recipients []Recipient) (*Campaign, error) {
	if err := checkConfig(ctx, client, cfg); err != nil {
		return nil, err
	}
	template, err := findTemplate(ctx, client, cfg.Template)
	if err != nil {
		return nil, err
	}
	c := &Campaign{client: client, cfg: cfg, template: template}
	names := variableNames(template)
	firstOf := map[string]Recipient{} // by number
	for _, r := range recipients {
		next, err := c.newRow(r, names)
		if err != nil {
			c.skipped = append(c.skipped, Result{Recipient: r, Status: Invalid, Err: err})
			continue
		}
		if first, ok := firstOf[next.number]; ok {
			err := fmt.Errorf("%s has the same number", first.describe("an earlier row"))
			c.skipped = append(c.skipped, Result{Recipient: r, Status: Repeat, Err: err})
			continue
		}
		firstOf[next.number] = r
		c.rows = append(c.rows, next)
	}
	if len(c.rows) == 0 && len(c.skipped) > 0 {
		first := c.skipped[0]
		return nil, invalidf("campaign: no row is valid; %s: %w", first.describe("the first"), first.Err)
	}
	return c, nil
}

// Template returns the template that the campaign sends.
func (c *Campaign) Template() qwetty.Template { return c.template }

// nobody is a well-formed number from the range that is kept for fiction.
const nobody = "+1 202 555 0100"

func checkConfig(ctx context.Context, client *qwetty.Client, cfg Config) error {
	switch {
	case client == nil:
		return invalidf("campaign: the client is nil")
	case !strings.ContainsFunc(cfg.Key, isVisible):
		return invalidf("campaign: Config.Key is empty")
	case cfg.Template == "":
		return invalidf("campaign: Config.Template is empty")
	}
	// Only a call can tell whether the client has a ledger. One that is down is for Run to wait out.
	_, err := client.Messages.Notified(ctx, cfg.Key, nobody)
	if errors.Is(err, qwetty.ErrValidation) {
		return fmt.Errorf("campaign: %w", err)
	}
	return nil
}

func (c *Campaign) newRow(r Recipient, variableNames []string) (row, error) {
	number, err := c.client.NormalizePhone(r.Phone)
	if err != nil {
		return row{}, err
	}
	variables, err := pickVariables(variableNames, r)
	if err != nil {
		return row{}, err
	}
	return row{Recipient: r, number: number, variables: variables}, nil
}

// describe names a row by its line, if it came from a file.
func (r Recipient) describe(otherwise string) string {
	if r.Line == 0 {
		return otherwise
	}
	return fmt.Sprintf("line %d", r.Line)
}
