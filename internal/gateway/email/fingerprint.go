package email

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// volatileFields are made anew for each attempt at one message.
var volatileFields = []string{"date", "message-id", "received", "dkim-signature", "x-mailer", "user-agent", "content-id"}

var partLink = regexp.MustCompile(`cid:[^\s"'<>()\]]+`)

// meaning is what a message says, however it was encoded.
type meaning struct {
	origin string
	// credential is the name of the secret with which the gateway will log in.
	credential string
	*envelope
	parts []part
}

// sum returns the fingerprint, without the fields that ignore names. Ledgers store
// it, so a change to what is hashed turns the replays of earlier messages into holds.
func (m meaning) sum(ignore []api.Selector) []byte {
	h := sha256.New()
	add := func(texts ...string) {
		for _, text := range texts {
			fmt.Fprintf(h, "%d:%s", len(text), text)
		}
	}
	add("smtp v1", m.origin, m.credential)
	for _, name := range []string{api.EnvelopeFrom, api.EnvelopeTo} {
		if !selects(ignore, api.PartEnvelope, name) {
			add(name, m.addresses(name, foldDomain))
		}
	}
	renumber := m.renumbering()
	for _, p := range m.parts {
		add("part", strconv.Itoa(p.depth))
		for _, f := range p.fields {
			if f.counts(ignore) {
				add("field", f.name, f.value)
			}
		}
		body := p.body
		if p.isText {
			body = renumber(body)
		}
		bodySum := sha256.Sum256(body)
		add("body", string(bodySum[:]))
	}
	return h.Sum(nil)
}

func selects(selectors []api.Selector, part, name string) bool {
	return slices.ContainsFunc(selectors, func(s api.Selector) bool { return s.Part == part && strings.EqualFold(s.Name, name) })
}

// counts reports whether a header field tells one message from another.
func (f field) counts(ignore []api.Selector) bool {
	return !slices.Contains(volatileFields, f.name) && !selects(ignore, api.PartHeader, f.name)
}

// renumbering returns a function that has text link to a part by its place. With
// a new Content-ID for each attempt, the HTML that shows an image differs too.
func (m meaning) renumbering() func(text []byte) []byte {
	places := map[string][]byte{}
	for i, p := range m.parts {
		for _, id := range p.values("content-id") {
			places["cid:"+strings.Trim(id, "<>")] = fmt.Appendf(nil, "cid:\x00%d", i)
		}
	}
	return func(text []byte) []byte {
		if len(places) == 0 {
			return text
		}
		return partLink.ReplaceAllFunc(text, func(link []byte) []byte {
			if place, ok := places[string(link)]; ok {
				return place
			}
			return link
		})
	}
}

// addresses returns a field of the envelope as a set.
func (e *envelope) addresses(name string, fold func(string) string) string {
	if name == api.EnvelopeFrom {
		return fold(e.from)
	}
	folded := make([]string, len(e.to))
	for i, address := range e.to {
		folded[i] = fold(address)
	}
	slices.Sort(folded)
	return strings.Join(slices.Compact(folded), ",")
}

// foldDomain leaves the name alone, since a server may tell Ann from ann.
func foldDomain(address string) string {
	name, domain, _ := strings.Cut(address, "@")
	return name + "@" + policy.FoldAddress(domain)
}

// key returns the declared key that selectors name, in the form of HTTP's. Like
// those it errs towards equality, so Ann and ann are one.
func (m meaning) key(selectors []api.Selector) (string, error) {
	return fingerprint.FormatKey(selectors, func(s api.Selector) []string {
		if s.Part == api.PartEnvelope {
			return []string{m.addresses(s.Name, policy.FoldAddress)}
		}
		return m.parts[0].values(s.Name)
	})
}
