package policy

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// Resend needs nothing here: it reads by GET, and fails by status.
var mailPreset = preset{
	post: byPath(paths(
		// SendGrid
		`/v3/validations/email`, `/v3/marketing/contacts/(batch|search|search/emails|search/identifiers/{})`,
		`/v3/marketing/singlesends/search`, `/v3/contactdb/recipients/search`, `/v3/asm/groups/{}/suppressions/search`,
		// Mailgun
		`/v4/address/validate`, `/v1/analytics/(logs|metrics|usage/metrics)`, `/v2/bounce-classification/metrics`,
		// Postmark
		`/templates/validate`,
	), nil),
	volatile: selectors("header.X-Postmark-Server-Token", "header.X-Postmark-Account-Token"),
	compared: mailgunBody,
	parses:   func(q request) bool { return q.at(mailgunMIME) },
	judge:    judgePostmark,
}

var (
	mailgunMIME   = paths(`/v3/{}/messages\.mime`)
	postmarkBatch = paths(`/email/(batch|batchWithTemplates)`)
)

func mailgunBody(q request) *fingerprint.Body {
	if q.at(mailgunMIME) {
		return q.body.WithMessage("message", false)
	}
	return q.body
}

// judgePostmark is for a batch, which gets 200 and a code for each message.
func judgePostmark(q request, resp *api.Response) Verdict {
	if resp.Status != http.StatusOK || !q.at(postmarkBatch) {
		return Verdict{}
	}
	results := jsontree.Parse(resp.Body).Each()
	maybeSent := func(result *jsontree.Node) bool {
		// Codes from 300 up find fault with the message. Lower ones may be Postmark's own.
		code, _ := strconv.Atoi(result.Get("ErrorCode").Text())
		return code < 300 || result.Get("MessageID") != nil
	}
	if len(results) == 0 || slices.ContainsFunc(results, maybeSent) {
		return Verdict{}
	}
	return Verdict{State: api.ActionVoid, Detail: "upstream refused every message of the batch"}
}
