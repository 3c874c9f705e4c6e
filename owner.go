package qwetty

import (
	"context"

	"github.com/qwetty-go/qwetty/internal/once"
)

// An owner stands for one organization's view of Qwetty: the address, the API key and the
// query. It keeps apart the pins and the phone indexes of organizations that share a ledger.
type owner struct {
	// secret never goes into the ledger, so it can salt the hashes of phone numbers.
	secret string
}

// name is what a pin stores.
func (o owner) name() string { return once.Hash(o.secret, "owner") }

// owner goes by the client's first API key, so that a rotation does not change it.
func (c call) owner(ctx context.Context) (owner, error) {
	if c.firstKeyHash.Load() == nil {
		key, err := c.apiKey(ctx)
		if err != nil {
			return owner{}, err
		}
		hash := once.Hash(c.baseURL, key)
		c.firstKeyHash.CompareAndSwap(nil, &hash)
	}
	return owner{secret: once.Hash(*c.firstKeyHash.Load(), c.extraQuery.Encode())}, nil
}
