package policy

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// maxBatchCalls is Google's own limit.
	maxBatchCalls     = 1000
	maxBatchHeadBytes = 64 << 10
)

// treatBatch treats one of Google's batches by the strictest of the calls in it.
// whole is how it would be treated by its own path, and m its route.
func (r *Rule) treatBatch(q request, whole Treatment, m match) Treatment {
	calls := batchCalls(q)
	if calls == nil {
		restricts := func(route api.Route) bool {
			return route.TreatAs == api.TreatAsDeny || route.TreatAs == api.TreatAsApprove || len(route.Key) > 0
		}
		if r.OtherWrites == api.OtherWritesDeny || slices.ContainsFunc(r.Routes, restricts) {
			whole = deny("the calls in its batch cannot be read, and rule %q restricts some", r.Name)
		}
		whole.BodyMatters = true
		return whole
	}
	onlyReads := true
	for _, call := range calls {
		t := r.Classify(call, nil)
		switch {
		case t.Kind == Denied:
			return deny("of a call in its batch: %s", t.Reason)
		case len(t.Key) > 0:
			return deny("rule %q gives a call in its batch a key, so that call needs a request of its own", r.Name)
		case t.Approve:
			return deny("rule %q has a call in its batch wait for approval, so that call needs a request of its own", r.Name)
		}
		onlyReads = onlyReads && t.Kind == Read
	}
	if onlyReads && m.route == nil {
		return Treatment{Kind: Read}
	}
	return m.write()
}

// batchCalls returns the heads of a batch's calls, or nil if any cannot be read.
func batchCalls(q request) (calls []*http.Request) {
	kind, params, err := mime.ParseMediaType(strings.Join(q.Header.Values("Content-Type"), ", "))
	// A batch's own query and headers apply to each of its calls.
	overridden := hasValue(q.URL.RawQuery, googleMethodParameter) || slices.ContainsFunc(overrideHeaders, func(name string) bool { return q.Header.Get(name) != "" })
	if err != nil || kind != "multipart/mixed" || overridden || q.body == nil || q.body.Encoded() {
		return nil
	}
	for parts := multipart.NewReader(bytes.NewReader(q.body.Plain()), params["boundary"]); len(calls) <= maxBatchCalls; {
		part, err := parts.NextRawPart()
		// A body that is cut short gives an error that merely wraps io.EOF.
		if errors.Is(err, io.EOF) && errors.Unwrap(err) == nil {
			return calls
		}
		if err != nil {
			return nil
		}
		call := batchCall(part)
		if call == nil {
			return nil
		}
		calls = append(calls, call)
	}
	return nil
}

// batchCall does without http.ReadRequest, since a call may leave out its version
// and the blank line after its head.
func batchCall(part *multipart.Part) *http.Request {
	if !slices.Contains([]string{"", "binary", "7bit", "8bit"}, strings.ToLower(part.Header.Get("Content-Transfer-Encoding"))) {
		return nil
	}
	limited := &io.LimitedReader{R: part, N: maxBatchHeadBytes}
	head := textproto.NewReader(bufio.NewReader(limited))
	line, _ := head.ReadLine() // it is empty after an error
	words := strings.Fields(line)
	header, err := head.ReadMIMEHeader()
	if len(words) < 2 || len(words) > 3 || err != nil && !errors.Is(err, io.EOF) || limited.N == 0 {
		return nil
	}
	target, err := url.ParseRequestURI(words[1])
	if err != nil || target.Opaque != "" {
		return nil
	}
	return &http.Request{Method: words[0], URL: target, Header: http.Header(header)}
}
