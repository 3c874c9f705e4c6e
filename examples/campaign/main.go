// Campaign sends a template to each recipient of a CSV file. Stop it at any time:
// the same command resumes it, and for 100 days nobody gets the message twice.
//
//	go run ./examples/campaign
//	go run ./examples/campaign -db campaign.db -name spring -country 62 -budget 8000 -send recipients.csv
//
// The file has a column named phone, and one for each {{variable}} of the template.
// Without QWETTY_API_KEY it runs on the mock, by default with a sample file. With a key
// it prints the plan, and sends real messages only if -send is given.
package main

import (
	"bytes"
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "modernc.org/sqlite"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettysql"
)

//go:embed recipients.csv
var sample []byte

type config struct {
	db, name, template, country, file string
	budget                            int
	send                              bool
}

func main() {
	log.SetFlags(0)
	var cfg config
	flag.StringVar(&cfg.db, "db", "", "the SQLite `file` that remembers who has the message")
	flag.StringVar(&cfg.name, "name", "", "the campaign's `name`; under a new name everyone gets the message again")
	flag.StringVar(&cfg.template, "template", "welcome", "the template's `name` or id")
	flag.StringVar(&cfg.country, "country", "", "the country `code` of the numbers that have none, such as 62")
	flag.IntVar(&cfg.budget, "budget", 5000, "the most `requests` that low-priority work on this database makes in 31 days")
	flag.BoolVar(&cfg.send, "send", false, "send the messages, and do not stop after the plan")
	flag.Parse()
	if flag.NArg() > 1 {
		log.Fatal("give the flags first, and then one file")
	}
	cfg.file = flag.Arg(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	if err := start(ctx, os.Stdout, cfg, os.Getenv("QWETTY_API_KEY") == ""); err != nil {
		log.Fatal(err)
	}
}

func start(ctx context.Context, out io.Writer, cfg config, isDemo bool) (err error) {
	file := sample
	if cfg.file != "" {
		if file, err = os.ReadFile(cfg.file); err != nil {
			return err
		}
	}
	switch {
	case isDemo && cfg.db != "":
		return errors.New("-db is for real runs, and QWETTY_API_KEY is not set")
	case isDemo:
		fmt.Fprintln(out, "No QWETTY_API_KEY: using the bundled mock. Its waits take no real time.")
		srv := mock.Start(mock.WithSampleData())
		defer srv.Close()
		cfg.db, cfg.name, cfg.send = ":memory:", "demo", true
		return run(ctx, out, cfg, file, srv.Options()...)
	case cfg.db == "" || cfg.name == "" || cfg.file == "":
		return errors.New("a campaign needs -db, -name and a file of recipients; see -h")
	}
	return run(ctx, out, cfg, file)
}

func run(ctx context.Context, out io.Writer, cfg config, file []byte, opts ...qwetty.Option) error {
	recipients, err := campaign.ReadCSV(bytes.NewReader(file))
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(cfg.db)+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // SQLite has one writer
	ledger, err := qwettysql.NewLedger(ctx, db, "qwetty_ledger")
	if err != nil {
		return err
	}
	if cfg.country != "" {
		opts = append(opts, qwetty.WithCountryCode(cfg.country))
	}
	limiter := qwetty.NewSharedLimiter(ledger, "shop", 60, time.Minute) // the example shop's, if it has this database
	client, err := qwetty.NewClient(append(opts, qwetty.WithLedger(ledger), qwetty.WithLimiter(limiter), qwetty.WithLowPriorityBudget(cfg.budget))...)
	if err != nil {
		return err
	}
	c, err := campaign.New(ctx, client, campaign.Config{Key: "campaign " + cfg.name, Template: cfg.template}, recipients)
	if err != nil {
		return err
	}
	plan, err := c.Plan(ctx)
	if err != nil {
		return err
	}
	for _, r := range plan.Skipped {
		fmt.Fprintf(out, "Line %d is skipped: %v\n", r.Line, r.Err)
	}
	fmt.Fprintf(out, "Template: %q\n%d to send, %d without a chat, %d skipped, and %d had the message before this run.\nIt takes about %d requests, and %v.\n",
		c.Template().Content, plan.ToSend, plan.NoChat, len(plan.Skipped), plan.Done, plan.Requests, plan.Duration)
	if plan.OverBudget > 0 {
		fmt.Fprintf(out, "That is %d more than -budget has left: the campaign will stop when it is spent.\n", plan.OverBudget)
	}
	if !cfg.send {
		fmt.Fprintln(out, "Nothing was sent. Add -send to start.")
		return nil
	}
	return send(ctx, out, c, plan)
}

// send prints the progress, and fails unless everyone has the message.
func send(ctx context.Context, out io.Writer, c *campaign.Campaign, plan campaign.Plan) error {
	var stopped error
	count := map[campaign.Status]int{}
	for r, err := range c.Run(ctx) {
		if err != nil {
			stopped = fmt.Errorf("stopped, and the same command goes on from here: %w", err)
			break
		}
		count[r.Status]++
		tried := count[campaign.Sent] + count[campaign.Unknown] + count[campaign.Failed] - plan.Done
		toGo := min(max(plan.ToSend-tried, 0), plan.ToSend)
		left := (plan.Duration / time.Duration(max(plan.ToSend, 1)) * time.Duration(toGo)).Round(time.Second)
		switch {
		case r.Status == campaign.Sent && tried > 0, r.Status == campaign.NoChat:
			fmt.Fprintf(out, "%8v left  line %d: %s\n", left, r.Line, r.Status)
		case r.Status == campaign.Failed, r.Status == campaign.Unknown:
			fmt.Fprintf(out, "%8v left  line %d: %s: %v\n", left, r.Line, r.Status, r.Err)
		}
	}
	fmt.Fprintf(out, "%d have the message, %d may have it, %d were refused, %d are still to do, %d have no chat, %d rows are invalid and %d repeat a number.\n",
		count[campaign.Sent], count[campaign.Unknown], count[campaign.Failed], count[campaign.Pending], count[campaign.NoChat], count[campaign.Invalid], count[campaign.Repeat])
	if stopped == nil && count[campaign.Unknown]+count[campaign.Failed]+count[campaign.NoChat]+count[campaign.Invalid] > 0 {
		return errors.New("not everyone has the message; the same command tries again those who were refused or had no chat")
	}
	return stopped
}
