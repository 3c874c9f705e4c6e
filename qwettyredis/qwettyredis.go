// Package qwettyredis lets the replicas of a service share one rate limit and
// one memory of webhook deliveries, through Redis.
//
//	limiter := qwettyredis.NewLimiter(rdb, "shop", 60, time.Minute)
//	c, err := qwetty.NewClient(qwetty.WithLimiter(limiter))
//
//	store := qwettyredis.NewStore(rdb, "shop")
//	h, err := webhook.NewHandler(secret, webhook.WithStore(store))
//
// It needs Redis 5 or later, with scripting. Every key begins with "qwetty:" and
// expires when idle. No key or value holds the API key or a customer's data.
package qwettyredis

import (
	"crypto/sha256"
	"encoding/hex"
)

// keyFor hashes the name, because the API key is an obvious choice for one.
func keyFor(kind, name string) string {
	sum := sha256.Sum256([]byte(name))
	return "qwetty:" + kind + ":" + hex.EncodeToString(sum[:8])
}
