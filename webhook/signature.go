package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
)

// A signer returns the signature of a body. It is a closure, so that printing a struct that
// holds it cannot show the secret.
type signer func(body []byte) []byte

// newSigners returns a signer for the secret as given and, if it was pasted
// with spaces, quotes or a line end, one for the secret without them.
func newSigners(secret string) ([]signer, error) {
	bare := strings.Trim(secret, " \t\r\n\"'\ufeff")
	if err := require(bare != "", "the secret is empty, so anyone could sign"); err != nil {
		return nil, err
	}
	var signers []signer
	for _, key := range slices.Compact([]string{secret, bare}) {
		signers = append(signers, func(body []byte) []byte {
			mac := hmac.New(sha256.New, []byte(key))
			mac.Write(body)
			return mac.Sum(nil)
		})
	}
	return signers, nil
}

// signed reports whether a signature in the header is right. It hashes the body
// once for each secret, however many signatures there are.
func (c *config) signed(header http.Header, body []byte) bool {
	offered := c.signatures(header)
	for _, sign := range c.signers {
		right := sign(body)
		if slices.ContainsFunc(offered, func(sig []byte) bool { return hmac.Equal(sig, right) }) {
			return true
		}
	}
	return false
}

func (c *config) signatures(header http.Header) [][]byte {
	var found [][]byte
	for name, values := range header {
		if !c.isSignatureHeader(name) {
			continue
		}
		for text := range strings.SplitSeq(strings.Join(values, ","), ",") {
			if sig := decodeSignature(text); len(sig) == sha256.Size {
				found = append(found, sig)
			}
		}
	}
	return found
}

func (c *config) isSignatureHeader(name string) bool {
	if c.header != "" {
		return strings.EqualFold(name, c.header)
	}
	return strings.Contains(strings.ToLower(name), "signature")
}

var toURLAlphabet = strings.NewReplacer("+", "-", "/", "_", "=", "")

// decodeSignature reads hex or either base64, with or without "sha256=". It
// returns nil for anything else.
func decodeSignature(text string) []byte {
	text = strings.TrimSpace(text)
	if scheme, rest, _ := strings.Cut(text, "="); strings.EqualFold(scheme, "sha256") {
		text = rest
	}
	sig, err := hex.DecodeString(text)
	if len(text) != hex.EncodedLen(sha256.Size) {
		sig, err = base64.RawURLEncoding.DecodeString(toURLAlphabet.Replace(text))
	}
	if err != nil {
		return nil
	}
	return sig
}
