// Campaign sends a template to each recipient of a CSV file. Stop it at any time:
// the same command resumes it, and for 100 days nobody gets the message twice.
//
//	go run ./examples/campaign
//	go run ./examples/campaign -db campaign.db -name spring -country 62 -budget 8000 -send recipients.csv
//
// The file has a column named phone, and one for each {{variable}} of the template. A customer
// with several rows gets any one of them. Without QWETTY_API_KEY it runs on the mock, by default
// with a sample file. With a key it prints the cost, and sends real messages only if -send is given.
package main

import (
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
	"slices"
	"syscall"

	_ "modernc.org/sqlite"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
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
	flag.StringVar(&cfg.template, "template", "welcome", "the template's `name`")
	flag.StringVar(&cfg.country, "country", "", "the country `code` of the numbers that have none, such as 62")
	flag.IntVar(&cfg.budget, "budget", 5000, "the most `requests` that low-priority work on this database makes in 31 days")
	flag.BoolVar(&cfg.send, "send", false, "send the messages, and do not stop after the cost")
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

func start(ctx context.Context, out io.Writer, cfg config, isDemo bool) error {
	file, err := sample, error(nil)
	if cfg.file != "" {
		file, err = os.ReadFile(cfg.file)
	}
	switch {
	case err != nil:
		return err
	case isDemo && cfg.db != "":
		return errors.New("-db is for real runs, and QWETTY_API_KEY is not set")
	case isDemo:
		fmt.Fprintln(out, "No QWETTY_API_KEY: using the bundled mock. Its waits take no real time.")
		srv := mock.Start(mock.WithSampleData())
		defer srv.Close()
		cfg.db, cfg.name, cfg.send = ":memory:", "demo", true
		return run(ctx, out, cfg, file, srv.Options()...)
	case slices.Contains([]string{cfg.db, cfg.name, cfg.file}, ""):
		return errors.New("a campaign needs -db, -name and a file of recipients; see -h")
	}
	return run(ctx, out, cfg, file)
}

func run(ctx context.Context, out io.Writer, cfg config, file []byte, opts ...qwetty.Option) error {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(cfg.db)+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // SQLite has one writer
	c, err := newCampaign(ctx, db, cfg, opts)
	if err != nil {
		return err
	}
	recipients, err := parseRecipients(file, c.template.Content)
	if err != nil {
		return fmt.Errorf("%s: %w", cfg.file, err)
	}
	if err := c.printCost(ctx, out, recipients); err != nil {
		return err
	}
	if !cfg.send {
		fmt.Fprintln(out, "Nothing was sent. Add -send to start.")
		return nil
	}
	return c.sendAll(ctx, out, recipients)
}
