package qwetty

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// A Template is a prepared message. On WhatsApp nothing else can be sent later
// than 24 hours after the customer last wrote. Instagram has no templates.
//
// Schema: https://docs.qwetty.com/api/~schemas
type Template struct {
	ID          string          `json:"id"`
	Name        string          `json:"name,omitempty"`
	Description string          `json:"description,omitempty"`
	Content     string          `json:"content,omitempty"`
	Type        TemplateType    `json:"type,omitempty"`
	Language    string          `json:"language,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	CreatedAt   time.Time       `json:"createdAt,omitzero"`
	UpdatedAt   time.Time       `json:"updatedAt,omitzero"`
	// Extra holds unknown fields, and those whose value could not be read.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// TemplateType is the kind of a template. Qwetty does not document its values.
type TemplateType string

// TemplateService reads templates.
//
// Guide: https://docs.qwetty.com/en/templates/overview
type TemplateService struct{ client *Client }

var (
	listTemplates = route{name: "GET /templates", cacheable: true}
	getTemplate   = route{name: "GET /templates/{id}", cacheable: true}
)

// List returns one page of templates.
//
// GET /templates (inferred)
func (s *TemplateService) List(ctx context.Context, p ListParams, opts ...RequestOption) (*Page[Template], error) {
	return fetchPage[Template](ctx, s.client, listTemplates, p, opts)
}

// All crawls every template, as a [Paginator] does. An error ends the iteration.
func (s *TemplateService) All(ctx context.Context, p ListParams, opts ...RequestOption) iter.Seq2[Template, error] {
	return all(ctx, func() *Paginator[Template] { return s.Paginate(p, opts...) })
}

// Paginate crawls every template in batches, and can be resumed.
func (s *TemplateService) Paginate(p ListParams, opts ...RequestOption) *Paginator[Template] {
	return newPaginator[Template](s.client, listTemplates, p, opts)
}

// Changes reads the templates that were created or updated since an earlier [Feed].
func (s *TemplateService) Changes(p ChangesParams, opts ...RequestOption) *Feed[Template] {
	return changes[Template](s.client, listTemplates, p, opts)
}

// Get returns one template.
//
// GET /templates/{id} (inferred)
func (s *TemplateService) Get(ctx context.Context, id string, opts ...RequestOption) (*Template, error) {
	return fetch[Template](ctx, s.client, getTemplate.with(id), nil, opts)
}
