// Command qwetty-export copies an organization's contacts, templates, chats and
// messages into JSON Lines files. It only reads.
//
//	QWETTY_API_KEY=... qwetty-export -dir qwetty-export -budget 5000
//	qwetty-export -demo -dir demo
//
// The same command resumes a run that was stopped, and refreshes a finished
// folder. See docs/export.md.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/export"
	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/mock"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the files to be merged
	err := run(ctx, os.Args[1:], os.Stdout)
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "qwetty-export:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	var cfg export.Config
	flags := flag.NewFlagSet("qwetty-export", flag.ContinueOnError)
	flags.StringVar(&cfg.Dir, "dir", "qwetty-export", "the `folder` to write, resume or refresh")
	flags.BoolVar(&cfg.NewKey, "new-key", false, "continue with another key of the same organization")
	flags.StringVar(&cfg.Skip, "skip", "", "pass over the chat with this `id` if its messages cannot be read")
	budget := flags.Int("budget", 0, "stop after this many `requests` (default: no limit)")
	rate := flags.Int("rate", 60, "`requests` a minute; lower it if a service uses the same key")
	demo := flags.Bool("demo", false, "export the mock's sample shop, which needs no key")
	if err := flags.Parse(args); err != nil {
		return err
	}
	cfg.Skip = strings.TrimSpace(cfg.Skip)
	key := strings.TrimSpace(os.Getenv("QWETTY_API_KEY"))
	switch {
	case flags.NArg() > 0:
		return errors.New("it takes only flags; see -h")
	case cfg.Dir == "":
		return errors.New("-dir is empty")
	case *rate < 1:
		return errors.New("-rate must be at least 1")
	case *budget < 0 || *budget == 1:
		return errors.New("-budget must be at least 2, as resuming costs a request; 0 is no limit")
	case key == "" && !*demo:
		return errors.New("QWETTY_API_KEY is not set. To try the tool without a key, add -demo")
	}

	progress := &export.Progress{Out: out, Rate: *rate}
	opts := []qwetty.Option{qwetty.WithRateLimit(*rate, time.Minute), qwetty.WithHooks(qwetty.Hooks{OnWait: progress.Waiting})}
	if *budget > 0 {
		opts = append(opts, qwetty.WithRequestBudget(*budget))
	}
	cfg.Source = fmt.Sprintf("key %.6x", sha256.Sum256([]byte(key)))
	if *demo {
		fmt.Fprintln(out, "Exporting the mock's sample shop. Its waits take no real time.")
		srv := mock.Start(mock.WithSampleData())
		defer srv.Close()
		opts = append(srv.Options(), opts...)
		cfg.Source = export.Demo
	}
	client, err := qwetty.NewClient(opts...)
	if err != nil {
		return err
	}
	return advise(export.Run(ctx, client, cfg, progress))
}

// advise says what to do about the error that stopped an export.
func advise(err error) error {
	var quota *qwetty.QuotaExceededError
	var write *os.PathError
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted. Run the same command to resume")
	case errors.Is(err, qwetty.ErrBudgetSpent):
		return errors.New("the request budget is spent. Run the same command to resume")
	case errors.As(err, &quota):
		return errors.New("the monthly quota is used up. When it has been renewed, run the same command to resume")
	case errors.Is(err, list.ErrChatsDoNotMove):
		return errors.New("on this server a new message does not change its chat's updatedAt, so a refresh would miss messages. Make a new copy in another folder")
	case errors.As(err, &write):
		return fmt.Errorf("%w\nNothing is lost. Fix the error, then run the same command to resume", err)
	default:
		return err
	}
}
