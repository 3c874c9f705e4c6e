// Qwetty-mock serves the mock with its sample shop on loopback, for curl and for
// tests in other processes. Its standard output is two lines for a shell:
//
//	export QWETTY_BASE_URL=http://127.0.0.1:8080/api/v1
//	export QWETTY_API_KEY=qwetty-mock-key
//
// They come once it is listening. It keeps its data in memory, and runs until
// it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/qwetty-go/qwetty/mock"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "qwetty-mock:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("qwetty-mock", flag.ContinueOnError)
	port := flags.Uint("port", 8080, "the `port` on 127.0.0.1, or 0 for any free one")
	limit := flags.Uint("limit", 60, "`requests` a minute, or 0 for no limit")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return errors.New("it takes only flags; see -h")
	}
	rate := mock.WithoutRateLimit()
	if n := int(*limit); n > 0 {
		rate = mock.WithRateLimit(n, time.Minute)
	}
	api := mock.Start(mock.WithSampleData(), rate)
	defer api.Close()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "export QWETTY_BASE_URL=http://%s/api/v1\nexport QWETTY_API_KEY=%s\n", listener.Addr(), api.APIKey())
	srv := &http.Server{Handler: api, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = srv.Close() })()
	if err := srv.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
