// Qwetty-mock serves the mock over HTTP, for curl and for tests in other
// processes. Once it is listening, it prints two lines for a shell:
//
//	export QWETTY_BASE_URL=http://127.0.0.1:8080/api/v1
//	export QWETTY_API_KEY=qwetty-mock-key
//
// Tests drive it through the control API under /mock, which docs/testing.md
// describes. It keeps its data in memory, and runs until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/qwetty-go/qwetty/internal/mocklink"
	"github.com/qwetty-go/qwetty/mock"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	logger := log.New(os.Stderr, "qwetty-mock: ", 0)
	err := run(ctx, os.Args[1:], os.Stdout, logger)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		logger.Fatal(err)
	}
}

func run(ctx context.Context, args []string, out io.Writer, logger *log.Logger) error {
	flags := flag.NewFlagSet("qwetty-mock", flag.ContinueOnError)
	host := flags.String("host", "127.0.0.1", "the `address` to listen on; use 0.0.0.0 in a container")
	port := flags.Uint("port", 8080, "the `port`, or 0 for any free one")
	limit := flags.Uint("limit", 60, "`requests` a minute, or 0 for no limit")
	empty := flags.Bool("empty", false, "start without the sample shop")
	phoneSearch := flags.Bool("phone-search", false, "let a search of the chats match phone numbers")
	webhookURL := flags.String("webhook", "", "deliver events to this `URL`, signed with QWETTY_WEBHOOK_SECRET")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return errors.New("it takes only flags; see -h")
	}
	hostname := strings.Trim(*host, "[] ")
	if hostname == "" {
		return errors.New("-host is empty; use 0.0.0.0 to listen on every address")
	}

	opts := []mock.Option{mock.WithUniqueIDs(), mock.WithoutRateLimit()}
	if *limit > 0 {
		opts = append(opts, mock.WithRateLimit(int(*limit), time.Minute))
	}
	if !*empty {
		opts = append(opts, mock.WithSampleData())
	}
	if *phoneSearch {
		opts = append(opts, mock.WithPhoneSearch())
	}
	hook, err := newForwarder(*webhookURL, os.Getenv("QWETTY_WEBHOOK_SECRET"), logger)
	if err != nil {
		return err
	}
	c := newControl(opts, hook)

	listener, err := net.Listen("tcp", net.JoinHostPort(hostname, fmt.Sprint(*port)))
	if err != nil {
		return err
	}
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1) // a client cannot connect to "every address"
	}
	fmt.Fprintf(out, "export QWETTY_BASE_URL=http://%s/api/v1\nexport QWETTY_API_KEY=%s\n", &address, mocklink.APIKey)

	srv := &http.Server{Handler: c, ReadHeaderTimeout: 10 * time.Second, ErrorLog: logger}
	stop := context.AfterFunc(ctx, func() { _ = srv.Close() })
	defer stop()
	if err := srv.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
