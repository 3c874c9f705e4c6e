package webhook_test

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/webhook"
)

// The figures are test cases 1 and 2 of RFC 4231. Their data is not JSON, so a
// right signature gets as far as ErrMalformed.
func TestRFC4231(t *testing.T) {
	for _, c := range []struct{ key, data, mac string }{
		{strings.Repeat("\x0b", 20), "Hi There", "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7"},
		{"Jefe", "what do ya want for nothing?", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"},
	} {
		if _, err := webhook.Parse(c.key, http.Header{"Signature": {c.mac}}, []byte(c.data)); !errors.Is(err, webhook.ErrMalformed) {
			t.Errorf("%q: got the error %v, want ErrMalformed", c.data, err)
		}
	}
}

func TestSpellingsOfASignature(t *testing.T) {
	const body = "{ \"data\" : {\"text\":\"\\u00e9\\/\"},\n\t\"event\":\"message\" }\n"
	sum := mac(secret, body)
	right := hex.EncodeToString(sum)
	for value, accepted := range map[string]bool{
		right: true, strings.ToUpper(right): true, "sha256=" + right: true, " SHA256=" + right + " ": true, "old, " + right: true,
		base64.StdEncoding.EncodeToString(sum): true, "sha256=" + base64.RawURLEncoding.EncodeToString(sum): true,
		"": false, right[:62]: false, right + "00": false, "sha1=" + right: false, hex.EncodeToString(mac(secret, strings.TrimSpace(body))): false,
	} {
		if _, err := webhook.Parse(secret, http.Header{"x-hub-signature-256": {value}}, []byte(body)); (err == nil) != accepted {
			t.Errorf("%q: got the error %v, want accepted: %t", value, err, accepted)
		}
	}
	if _, err := webhook.Parse(secret, http.Header{"X-Other": {right}}, []byte(body)); !errors.Is(err, webhook.ErrSignature) {
		t.Errorf("in another header: got the error %v, want ErrSignature", err)
	}
	pin := webhook.WithSignatureHeader("x-other")
	if _, err := webhook.Parse(secret, http.Header{"X-Other": {right}}, []byte(body), pin); err != nil {
		t.Errorf("in the named header: got the error %v, want none", err)
	}
	if _, err := webhook.Parse(secret, signed(secret, body), []byte(body), pin); !errors.Is(err, webhook.ErrSignature) {
		t.Errorf("outside the named header: got the error %v, want ErrSignature", err)
	}
}

func TestSecrets(t *testing.T) {
	for _, empty := range []string{"", " \n", `""`} {
		_, err1 := webhook.NewHandler(empty)
		_, err2 := webhook.NewHandler(secret, webhook.WithSecret(empty))
		_, err3 := webhook.Parse(empty, signed(empty, message), []byte(message))
		if err1 == nil || err2 == nil || err3 == nil {
			t.Errorf("%q: got %v, %v and %v, want three errors", empty, err1, err2, err3)
		}
	}
	h := newHandler(t, webhook.WithSecret("pasted\r\n"))
	for key, want := range map[string]int{secret: 200, "pasted": 200, "other": 401, "": 401} {
		if got := post(h, signed(key, message), message).Code; got != want {
			t.Errorf("signed with %q: status %d, want %d", key, got, want)
		}
	}
}

func TestNothingShowsTheSecretOrTheRightSignature(t *testing.T) {
	var out testkit.Buffer
	h := newHandler(t, webhook.WithLogger(out.Logger()))
	rec := post(h, signed("other", message), message)
	_, err := webhook.Parse(secret, signed("other", message), []byte(message))
	fmt.Fprintf(&out, "%v %v %v %+v %#v", rec.Header(), rec.Body, err, h, h)
	for _, private := range []string{secret, hex.EncodeToString(mac(secret, message))[:12]} {
		if strings.Contains(out.String(), private) || !strings.Contains(out.String(), "refused a delivery") {
			t.Errorf("want a logged refusal without %q, got:\n%s", private, &out)
		}
	}
}

func FuzzDelivery(f *testing.F) {
	f.Add("X-Signature", "sha256=AAAA,", message)
	f.Add("signature", "=", `{"event":"Message_Status","data":{"messageId":1,"status":"READ"},"timestamp":1e99}`)
	f.Add("", "", `{"event":"contact","data":[],"timestamp":"9999-12-31T23:59:59Z"}`)
	f.Add("", "", `{"event":"message","data":[{"id":1},null,[],{"id":1}]}`)
	f.Fuzz(func(t *testing.T, name, value, body string) {
		h := newHandler(t)
		record(h)
		if got := post(h, http.Header{name: {value}}, body).Code; got != 401 && got != 413 {
			t.Errorf("unsigned: status %d, want 401 or 413", got)
		}
		if got := post(h, signed(secret, body), body).Code; got != 200 && got != 400 && got != 413 {
			t.Errorf("signed: status %d, want 200, 400 or 413", got)
		}
	})
}
