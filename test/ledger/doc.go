// Package ledger tests qwettysql with real drivers, which the root module must not require,
// and the budget, the limiter and the webhook store on every kind of ledger.
package ledger
