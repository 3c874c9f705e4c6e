package faults

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {}
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	limit_req_zone $server_port zone=all:1m rate=200r/s;
	upstream backend {
		server %s max_fails=0;
		keepalive 4;
		keepalive_timeout 200ms;
	}
	server {
		listen %s %s;
		ssl_certificate key.pem;
		ssl_certificate_key key.pem;
		keepalive_requests 40;
		location / {
			limit_req zone=all burst=6;
			limit_req_status %d;
			proxy_pass http://backend;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_read_timeout 300ms;
		}
	}
}
`

func TestBehindNginx(t *testing.T) {
	testkit.NeedServers(t)
	for _, c := range []struct {
		name, scheme, listen string
		limitStatus          int
	}{{"HTTP1", "http", "", 503}, {"HTTP2", "https", "ssl http2", 429}} {
		t.Run(c.name, func(t *testing.T) {
			stored, dir := newStore(), t.TempDir()
			backend := startBackend(t, stored, backendConfig{})
			addr := testkit.FreeAddr(t)
			key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
			if err != nil {
				t.Fatal(err)
			}
			for name, content := range map[string][]byte{
				"nginx.conf": fmt.Appendf(nil, nginxConfig, backend, addr, c.listen, c.limitStatus),
				"key.pem": append(
					pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
					pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...),
			} {
				if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			testkit.StartServer(t, addr, "nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")

			// A little faster than limit_req allows, or it would refuse nearly all.
			limiter := qwetty.NewLimiter(22, 100*time.Millisecond)
			pages := &errorPages{proxy: "nginx"}
			sendAll(t, c.scheme+"://"+addr, stored, minSent, qwetty.WithLimiter(limiter), pages.hook())
			pages.want(t, 502, 504, c.limitStatus)
		})
	}
}
