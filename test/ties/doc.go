// Package ties crawls a list that a real PostgreSQL sorts by a column with equal
// values, so that the order differs from page to page. It has only tests.
package ties
