// Campaign sends a template to each recipient of a CSV file. Stop it at any time:
// the same command resumes it, and for 100 days nobody gets the message twice.
//
//	go run ./examples/campaign
//	go run ./examples/campaign -db campaign.db -name spring -template welcome -send recipients.csv
//
// The file has a column named phone, and one for each {{variable}} of the template.
// Without QWETTY_API_KEY it runs on the mock, by default with a sample file. With
// a key it prints the cost, and sends real messages only if -send is given.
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
	"path/filepath"
	"syscall"

	_ "modernc.org/sqlite"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

//go:embed recipients.csv
var sample []byte

type config struct {
	db, name, template, file string
	send                     bool
}

func main() {
	log.SetFlags(0)
	var cfg config
	flag.StringVar(&cfg.db, "db", "", "the SQLite `file` that remembers who has the message")
	flag.StringVar(&cfg.name, "name", "", "the campaign's `name`; under a new name everyone gets the message again")
	flag.StringVar(&cfg.template, "template", "welcome", "the template's `name`")
	flag.BoolVar(&cfg.send, "send", false, "send the messages, and do not stop after the cost")
	flag.Parse()
	if flag.NArg() > 1 {
		log.Fatal("give the flags first, and then one file")
	}
	cfg.file = flag.Arg(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	start := run
	if os.Getenv("QWETTY_API_KEY") == "" {
		start = demo
	}
	if err := start(ctx, os.Stdout, cfg); err != nil {
		log.Fatal(err)
	}
}

// demo runs on the mock, with a ledger that is deleted afterwards.
func demo(ctx context.Context, out io.Writer, cfg config, opts ...qwetty.Option) error {
	if cfg.db != "" {
		return errors.New("-db is for real runs, and QWETTY_API_KEY is not set")
	}
	fmt.Fprintln(out, "No QWETTY_API_KEY: using the bundled mock. Its waits take no real time.")
	dir, err := os.MkdirTemp("", "qwetty-campaign-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cfg.db, cfg.name, cfg.send = filepath.Join(dir, "demo.db"), "demo", true
	if cfg.file == "" {
		cfg.file = filepath.Join(dir, "recipients.csv")
		if err := os.WriteFile(cfg.file, sample, 0o600); err != nil {
			return err
		}
	}
	srv := mock.Start(mock.WithSampleData())
	defer srv.Close()
	return run(ctx, out, cfg, append(srv.Options(), opts...)...)
}

func run(ctx context.Context, out io.Writer, cfg config, opts ...qwetty.Option) error {
	if cfg.db == "" || cfg.name == "" || cfg.file == "" {
		return errors.New("a campaign needs -db, -name and a file of recipients; see -h")
	}
	file, err := os.ReadFile(cfg.file)
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(cfg.db)+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)")
	if err != nil {
		return err
	}
	defer db.Close()
	c, err := newCampaign(ctx, db, cfg.name, cfg.template, opts)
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
