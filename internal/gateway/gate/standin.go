package gate

import (
	"context"
	"net/url"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// StandIn plays upstream for a drill. It is called with each request that the
// policy allows, before the ledger is, and may hold the request back until ctx
// ends. answer is called in place of upstream; only a read may go without one,
// and is then proxied. done is called once the guest has had what it will get.
//
// A tunnel or a WebSocket is one request. Its answer is called before the first thing
// that the guest says is passed on, if it says anything, and the result is not used.
type StandIn func(ctx context.Context, req StandInRequest) (answer func() *api.Response, done func())

// StandInRequest is what a StandIn learns of a request. It holds no credential.
type StandInRequest struct {
	Method, Host string
	URL          *url.URL
	// Rule names the rule that allows it.
	Rule  string
	Write bool
	// RPC is true for a JSON-RPC call, whose id the gateway puts in the answer.
	RPC bool
	// Mail is true for an email, whose answer has a reply's code as its status.
	Mail bool
	// Proposal is true when hostd sends a stored write, which the StandIn met when its guest made it.
	Proposal bool
	// Peer is set for a tunnel or a WebSocket, and is for the StandIn to fill in.
	Peer *Peer
}

// AnswerProposal returns what answers a stored write in place of upstream, under a drill's policy.
func (t *Grant) AnswerProposal(ctx context.Context, req StandInRequest) (func() *api.Response, *api.Refusal) {
	req.Write, req.Proposal = true, true
	answer, done := t.StandIn(ctx, req)
	done() // no guest waits on this request
	if answer == nil {
		return nil, Busy()
	}
	return answer, nil
}

// Peer is the far end of a connection. The zero Peer takes all, and says nothing.
type Peer struct {
	// Absent refuses a WebSocket, so that its client can fall back on plain requests.
	Absent bool
	// TestServer is a host:port to dial. The rest then does not apply.
	TestServer string
	Scripted   bool
	// Greeting is sent first, and Reply for each line or message.
	Greeting, Reply []byte
}
