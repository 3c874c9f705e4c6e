// Package ledger tests qwettysql with real drivers, which the root module must not require.
package ledger
