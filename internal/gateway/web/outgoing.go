package web

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"io"
	"net/http"
	"net/url"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// outgoing returns the write as upstream gets it, but for the credential.
func (x *Exchange) outgoing() *http.Request {
	header := x.write.header.Clone()
	if header["User-Agent"] == nil {
		header.Set("User-Agent", "") // or net/http would add its own
	}
	req := &http.Request{
		Method: x.req.Method, Host: cmp.Or(x.req.Host, x.host), Header: header, Close: true,
		URL: &url.URL{Path: x.req.URL.Path, RawPath: x.req.URL.RawPath, RawQuery: x.req.URL.RawQuery},
	}
	x.attachBody(req)
	return req
}

// proofs are the guest's own secrets. A resend takes them from the retry.
var proofs = []string{"Authorization", "Cookie"}

// prepareResend gives the write an idempotency key, if it has none, and keeps
// its bytes. Those of a spooled write are too many, so it is never sent again.
func (x *Exchange) prepareResend(u *api.UpstreamIdempotency) {
	x.write.Alias = cmp.Or(x.write.header.Get(u.Header), x.write.Alias)
	x.write.header.Set(u.Header, cmp.Or(x.write.header.Get(u.Header), "cairn-"+rand.Text()))
	if x.spooled != nil {
		return
	}
	req := x.outgoing()
	for _, name := range proofs {
		req.Header.Del(name)
	}
	var saved bytes.Buffer
	if req.Write(&saved) == nil {
		x.write.Resend, x.write.ResendWindow = saved.Bytes(), u.Window.Value()
	}
}

// bare returns what is to be sent, but for the credential: this write, or the stored one that it repeats.
func (s *sender) bare(resend []byte) (*http.Request, error) {
	req := s.x.outgoing()
	if resend == nil {
		return req, nil
	}
	first, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(resend)))
	if err != nil {
		return nil, err
	}
	if first.ContentLength < 0 || first.ContentLength > int64(len(resend)) {
		return nil, io.ErrUnexpectedEOF
	}
	setBody(first, resend[int64(len(resend))-first.ContentLength:])
	for _, name := range proofs {
		first.Header[name] = req.Header[name]
	}
	first.Header.Set("User-Agent", first.UserAgent())
	return first, nil
}

func (s *sender) request(resend []byte) (*http.Request, error) {
	if resend == nil {
		return s.req, nil
	}
	first, err := s.bare(resend)
	if err != nil {
		return nil, err
	}
	// The stored request's word on its connection is not about this one.
	first.Header.Del("Connection")
	first.Close = s.req.Close
	proof, refusal := s.proof.Again(first)
	if refusal != nil {
		return nil, refusal
	}
	s.proof = proof
	return first, nil
}
