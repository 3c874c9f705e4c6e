// Qwetty-check tests the SDK's assumptions against the API that QWETTY_API_KEY
// and QWETTY_BASE_URL name. It makes at most 20 GET requests, and no write.
//
// For each row of docs/assumptions.md it prints confirmed, contradicted or not
// checkable by reading. The report has statuses, field names and types, and no
// values, so it can be pasted into a bug report.
//
// It exits with 1 on a contradiction, and with 2 if it could not read anything.
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/qwetty-go/qwetty"
)

const maxRequests = 20

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "usage: QWETTY_API_KEY=... qwetty-check\n\nTests the SDK's assumptions with at most 20 GET requests. It takes no arguments.")
		os.Exit(2)
	}
	os.Exit(run(context.Background(), os.Stdout))
}

func run(ctx context.Context, out io.Writer) (exitCode int) {
	client, err := qwetty.NewClient(qwetty.WithRequestBudget(maxRequests), qwetty.WithMaxAttempts(1), qwetty.WithMaxWait(0))
	if err != nil {
		fmt.Fprintln(out, err)
		return 2
	}
	s := takeSurvey(ctx, client)

	fmt.Fprintf(out, "qwetty-check %s\n\nRequests\n", qwetty.Version)
	for _, p := range s.all {
		fmt.Fprintf(out, "  GET %-56s %s\n", p.route, p.outcome())
	}
	if len(s.answered()) == 0 {
		advice := "Look at the key, its permissions and QWETTY_BASE_URL."
		if s.metQuota() {
			advice = "The monthly quota is spent, and its 403 was recognised."
		}
		fmt.Fprintln(out, "\nNothing could be read, so nothing was checked.", advice)
		return 2
	}

	fmt.Fprintln(out, "\nAssumptions")
	counts := map[verdict]int{}
	for i, a := range assumptions {
		v, detail := a.check(s)
		counts[v]++
		fmt.Fprintf(out, "  %2d. %s: %s\n      %s\n", i+1, a.name, v, detail)
	}
	fmt.Fprintln(out, "\nFields")
	for _, route := range append(topRoutes, messagesRoute) {
		if items := s.items(route); len(items) > 0 {
			fmt.Fprintf(out, "  %s: %s\n", route, fields(items...))
		}
	}
	fmt.Fprintf(out, "\n%d %s, %d %s, %d %s\n", counts[confirmed], confirmed, counts[contradicted], contradicted, counts[notCheckable], notCheckable)
	return min(counts[contradicted], 1)
}
