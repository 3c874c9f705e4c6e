// Export copies an organization's contacts, templates, chats and messages into
// JSON Lines files. Without QWETTY_API_KEY it exports the mock's sample shop.
//
//	go run ./examples/export -dir qwetty-export -budget 5000
//
// However it is stopped, the same command goes on, and the files end with every
// item once. See docs/export.md.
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
	"github.com/qwetty-go/qwetty/mock"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "export:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("export", flag.ContinueOnError)
	dir := flags.String("dir", "qwetty-export", "the `folder` to write to, or to go on in")
	budget := flags.Int("budget", 0, "stop after this many `requests` (default: no limit)")
	rate := flags.Int("rate", 60, "`requests` a minute; lower it if a service uses the same key")
	newKey := flags.Bool("new-key", false, "go on with another key of the same organization")
	skip := flags.String("skip", "", "go on without the messages of the chat with this `id`")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return errors.New("it takes only flags; see -h")
	case *rate < 1:
		return errors.New("-rate must be at least 1")
	case *budget < 0 || *budget == 1:
		return errors.New("-budget must be at least 2, as going on costs a request; 0 is no limit")
	}

	progress := &progress{out: out, rate: *rate}
	opts := []qwetty.Option{qwetty.WithRateLimit(*rate, time.Minute), qwetty.WithHooks(qwetty.Hooks{OnWait: progress.waiting})}
	if *budget > 0 {
		opts = append(opts, qwetty.WithRequestBudget(*budget))
	}
	source := mockSource
	if key := strings.TrimSpace(os.Getenv("QWETTY_API_KEY")); key != "" {
		source = fmt.Sprintf("key %.6x", sha256.Sum256([]byte(key)))
	} else {
		fmt.Fprintln(out, "No QWETTY_API_KEY: exporting the mock's sample shop. Its waits take no real time.")
		srv := mock.Start(mock.WithSampleData())
		defer srv.Close()
		opts = append(srv.Options(), opts...)
	}
	client, err := qwetty.NewClient(opts...)
	if err != nil {
		return err
	}

	folder, err := openFolder(*dir, source, *newKey)
	if err != nil {
		return err
	}
	defer folder.close()
	return advise((&exporter{client: client, folder: folder, progress: progress, skip: *skip}).run(ctx))
}

// advise says what to do about the error that stopped an export.
func advise(err error) error {
	var quota *qwetty.QuotaExceededError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted. Run the same command to go on")
	case errors.Is(err, qwetty.ErrBudgetSpent):
		return errors.New("the request budget is spent. Run the same command to go on")
	case errors.As(err, &quota):
		return errors.New("the monthly quota is used up. Run the same command to go on when it has been renewed")
	default:
		return fmt.Errorf("%w\nNothing is lost. Once that is mended, run the same command to go on", err)
	}
}
