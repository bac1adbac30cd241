package web

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// authorize gives a request that is about to leave the credential of one of a grant's rules.
func (x *Exchange) authorize(ctx context.Context, g *gate.Grant, rule *policy.Rule, req *http.Request) (gate.Proof, *api.Refusal) {
	if x.socket != nil && rule.Credential != nil || x.standIn != nil && rule.Credential.UsesTokens() {
		// A test server must get no credential, in a header or in a presigned URL.
		// A stand-in needs no token, and getting one is a write to a real server.
		_, refusal := g.Secret(rule.Credential.SecretID)
		return gate.Proof{}, refusal
	}
	return g.Authorize(ctx, rule, req)
}

// setBody gives req a body that has been read whole.
func setBody(req *http.Request, body []byte) {
	req.Body, req.GetBody, req.ContentLength, req.TransferEncoding = nil, nil, int64(len(body)), nil
	if len(body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(body))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
}
