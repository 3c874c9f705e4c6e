package qwetty

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// A Contact is a customer.
//
// Schema: https://docs.qwetty.com/api/~schemas
type Contact struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Email     string    `json:"email,omitempty"`
	Phone     string    `json:"phone,omitempty"`
	Avatar    string    `json:"avatar,omitempty"`
	Notes     string    `json:"notes,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	// Extra holds unknown fields, and those whose value could not be read.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// ContactService reads contacts.
//
// Guide: https://docs.qwetty.com/en/contacts/overview
type ContactService struct{ client *Client }

var (
	listContacts = route{name: "GET /contacts"}
	getContact   = route{name: "GET /contacts/{id}", cacheable: true}
)

// List returns one page of contacts.
//
// GET /contacts (inferred)
func (s *ContactService) List(ctx context.Context, p ListParams, opts ...RequestOption) (*Page[Contact], error) {
	return fetchPage[Contact](ctx, s.client, listContacts, p, opts)
}

// All crawls every contact, as a [Paginator] does. An error ends the iteration.
func (s *ContactService) All(ctx context.Context, p ListParams, opts ...RequestOption) iter.Seq2[Contact, error] {
	return all(ctx, func() *Paginator[Contact] { return s.Paginate(p, opts...) })
}

// Paginate crawls every contact in batches, and can be resumed.
func (s *ContactService) Paginate(p ListParams, opts ...RequestOption) *Paginator[Contact] {
	return newPaginator[Contact](s.client, listContacts, p, opts)
}

// Changes reads the contacts that were created or updated since an earlier [Feed].
func (s *ContactService) Changes(p ChangesParams, opts ...RequestOption) *Feed[Contact] {
	return changes[Contact](s.client, listContacts, p, opts)
}

// Get returns one contact.
//
// GET /contacts/{id} (inferred)
func (s *ContactService) Get(ctx context.Context, id string, opts ...RequestOption) (*Contact, error) {
	return fetch[Contact](ctx, s.client, getContact.with(id), nil, opts)
}
