package email

import (
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/fields"
)

// recorded returns what the ledger may keep of the message whose bytes are data.
func (m meaning) recorded(data []byte, ignore []api.Selector) *ledger.Content {
	envelope, header, body, renumber := fields.Set{}, fields.Set{}, fields.Set{}, m.renumbering()
	for _, name := range []string{api.EnvelopeFrom, api.EnvelopeTo} {
		if !selects(ignore, api.PartEnvelope, name) {
			envelope.Add(name, fields.Of(m.addresses(name, foldDomain)))
		}
	}
	for i, p := range m.parts {
		for _, f := range p.fields {
			switch {
			case !f.counts(ignore):
			case i == 0:
				header.Add(f.name, fields.Of(f.value))
			default:
				body.Add(api.PartBody, fields.Of(f.name, f.value))
			}
		}
		if p.isText {
			p.body = renumber(p.body)
		}
		body.Add(api.PartBody, fields.Of([]byte(strconv.Itoa(p.depth)), p.body))
	}
	kept := min(len(data), api.MaxRecordedRequestBytes)
	return &ledger.Content{
		Request: api.RecordedRequest{
			Header: map[string][]string{"Envelope-From": {m.from}, "Envelope-To": m.to},
			Body:   data[:kept], BodyBytes: int64(len(data)), Partial: kept < len(data),
		},
		Fields: fields.Set{api.PartEnvelope: fields.Group("", envelope), api.PartHeader: fields.Group("", header), api.PartBody: body[api.PartBody]},
	}
}
