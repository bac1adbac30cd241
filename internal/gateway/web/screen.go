package web

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

// askPlain asks for an answer that can be searched for secrets and replayed to
// any client. It adds no header, since one may not have been signed.
func askPlain(h http.Header) {
	if h.Get("Accept-Encoding") != "" {
		h.Set("Accept-Encoding", "identity")
	}
}

// screen takes secrets out of a response's body, which it first inflates if
// that is wanted and upstream compressed it regardless.
func screen(resp *http.Response, proof gate.Proof, inflate bool) error {
	resp.Header.Del("Alt-Svc") // no other protocol reaches the gateway
	var body io.Reader = resp.Body
	whole := resp.Body != http.NoBody && resp.StatusCode != http.StatusPartialContent
	stored := proof.Verbatim && resp.StatusCode < http.StatusMultipleChoices
	if inflate && whole && !stored && strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") {
		plain, err := gzip.NewReader(body)
		if err != nil {
			return err
		}
		body, resp.ContentLength = plain, -1
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
	}
	resp.Body = screened{Closer: resp.Body, body: proof.Secrets.Reader(body), resp: resp, secrets: proof.Secrets}
	return nil
}

// screened is a body without secrets, which takes them out of its trailer too.
type screened struct {
	io.Closer
	body    io.Reader
	resp    *http.Response
	secrets redact.Secrets
}

func (s screened) Read(p []byte) (int, error) {
	n, err := s.body.Read(p)
	if err == io.EOF {
		s.secrets.Header(s.resp.Trailer)
	}
	return n, err
}
