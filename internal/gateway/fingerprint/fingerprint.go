// Package fingerprint tells whether two requests mean the same.
//
// A fingerprint covers the method, origin, path, query, headers, the name of the
// credential, and the body. It leaves out how they were spelled (the order of
// members and fields, white space, compression, a multipart boundary) and the
// parts that clients make anew for each attempt. Anything doubtful is kept: two
// fingerprints that wrongly differ cause a hold, which someone sees, while two
// that wrongly agree give a guest the answer to another request.
//
// Ledgers store fingerprints, so a change to what is hashed turns the replays
// of earlier actions into holds.
package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Request is a request whose body has been read.
type Request struct {
	Method, Origin string
	URL            *url.URL
	Header         http.Header
	Body           *Body
	// Credential is the name of the secret that the gateway will add.
	Credential string
	// PathValue returns a wildcard of the route that matched. It may be nil.
	PathValue func(name string) string
}

// Sum returns the fingerprint, without the fields that ignore names.
func (r *Request) Sum(ignore []api.Selector) []byte {
	h := digest{sha256.New()}
	h.text("v1", r.Method, r.Origin, r.URL.EscapedPath(), r.Credential)

	skipQuery := namesIn(ignore, api.PartQuery)
	h.form(parseForm(r.URL.RawQuery), func(name string) bool { return volatileQuery(name) || slices.Contains(skipQuery, name) })

	for _, name := range r.HeaderNames(ignore) {
		h.text(strings.ToLower(name), strings.Join(r.Header[name], ", "))
	}
	h.text("")

	r.Body.sum(h, bodyPaths(ignore))
	return h.Sum(nil)
}

func namesIn(selectors []api.Selector, part string) (names []string) {
	for _, s := range selectors {
		if s.Part == part {
			names = append(names, s.Name)
		}
	}
	return names
}

// HeaderNames returns, in order, those of the headers that count.
func (r *Request) HeaderNames(ignore []api.Selector) []string {
	skipped := namesIn(ignore, api.PartHeader)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Header)), func(name string) bool {
		return volatileHeader(name) || slices.ContainsFunc(skipped, func(skip string) bool { return strings.EqualFold(skip, name) })
	})
}

func bodyPaths(selectors []api.Selector) (paths [][]string) {
	for _, name := range namesIn(selectors, api.PartBody) {
		paths = append(paths, strings.Split(name, "."))
	}
	return paths
}

// digest frames what it hashes, so that no two sequences run together.
type digest struct{ hash.Hash }

func (d digest) bytes(data []byte) {
	d.Write(binary.AppendUvarint(nil, uint64(len(data))))
	d.Write(data)
}

func (d digest) text(texts ...string) {
	for _, text := range texts {
		d.bytes([]byte(text))
	}
}
