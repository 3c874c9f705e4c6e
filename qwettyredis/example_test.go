package qwettyredis_test

import (
	"log"
	"net/http"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/qwettyredis"
	"github.com/qwetty-go/qwetty/webhook"
)

func ExampleNewLimiter() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	c, err := qwetty.NewClient(qwetty.WithLimiter(qwettyredis.NewLimiter(rdb, "shop", 60, time.Minute)))
	if err != nil {
		log.Fatal(err)
	}
	defer c.CloseIdleConnections()
}

func ExampleNewStore() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	h, err := webhook.NewHandler(os.Getenv("QWETTY_WEBHOOK_SECRET"), webhook.WithStore(qwettyredis.NewStore(rdb, "shop")))
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("POST /webhook", h)
}
