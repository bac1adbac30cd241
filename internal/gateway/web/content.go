package web

import (
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gitpush"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/scrub"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// content returns what the ledger may keep of the write. It shares no memory with
// the parsed body, which must not outlive the parse.
func (x *Exchange) content(subject fingerprint.Request, ignore []api.Selector) *ledger.Content {
	body, whole := subject.Body.Readable()
	if push := x.write.push; push != nil {
		// A pack is unreadable, and does not compress.
		body, whole = updateLines(push), false
	}
	if len(body) > api.MaxRecordedRequestBytes {
		body, whole = body[:api.MaxRecordedRequestBytes], false
	}
	var injected []string
	if c := x.rule.Credential; c != nil {
		injected = append(injected, c.Header)
	}
	return &ledger.Content{
		Request: api.RecordedRequest{
			Query: scrub.Query(subject.URL.RawQuery), Header: scrub.Header(subject.Header, injected...),
			Body: scrub.Body(subject.Header.Get("Content-Type"), body), BodyBytes: x.bodyBytes(), Partial: !whole,
		},
		Fields: subject.Fields(ignore),
	}
}

func updateLines(push *gitpush.Push) (lines []byte) {
	for _, u := range push.Updates {
		lines = fmt.Appendln(lines, u.Old, u.New, u.Ref)
	}
	return lines
}
