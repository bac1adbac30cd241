package catalog

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Meta is common to the records of all named objects.
type Meta struct {
	ID         string            `json:"id"`
	Name       string            `json:"name,omitempty"`
	NamePrefix string            `json:"name_prefix,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	Project    string            `json:"project"`
	CreatedAt  time.Time         `json:"created_at"`
	// DeletedAt is set on an object that no longer holds its name.
	DeletedAt time.Time `json:"deleted_at,omitzero"`
}

// Metadata lets generic code reach the Meta of any record.
func (m *Meta) Metadata() *Meta { return m }

// UpdateMeta changes the name or replaces the labels.
func (m *Meta) UpdateMeta(update api.MetaUpdate) {
	api.Set(&m.Name, update.Name)
	api.Set(&m.Labels, update.Labels)
}

func (m *Meta) view() api.Meta {
	return api.Meta{
		ID: m.ID, Naming: api.Naming{Name: m.Name, NamePrefix: m.NamePrefix, Labels: m.Labels},
		Project: m.Project, CreatedAt: m.CreatedAt, DeletedAt: m.DeletedAt,
	}
}
