package web

import (
	"maps"
	"net/http"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
)

// Reply is the way of a write's answer to its guest: a connection of its own, an
// HTTP/2 stream, or the event stream of an MCP session.
type Reply struct {
	*delivery.Delivery
	x *Exchange
	// out is nil for an MCP session, which takes only whole answers.
	out outlet
	// streaming is true once a head has been written.
	streaming bool
}

// TakeOver takes the answer from net/http. The caller must close the Reply.
func (x *Exchange) TakeOver() (*Reply, error) {
	if x.call == nil && x.stream == nil {
		d, err := x.gate.TakeOver(x.conn, x.conn.Raw, func() error {
			_, _, err := http.NewResponseController(x.w).Hijack()
			return err
		})
		if err != nil {
			return nil, err
		}
		return &Reply{Delivery: d, x: x, out: &connOutlet{to: d}}, nil
	}
	if err := x.gate.Limits.UsingLedger.Wait(x.req.Context()); err != nil {
		return nil, err
	}
	if x.call != nil {
		return x.takeOverCall(), nil
	}
	shared := delivery.Shared{TCP: x.conn.Raw.TCP, Left: x.req.Context(), Echo: delivery.NewEcho()}
	x.stream.owed = true
	return &Reply{Delivery: x.gate.Deliveries.BeginShared(x.gate.Ctx, shared), x: x, out: streamOutlet{x, shared.Echo}}, nil
}

// watchPolicy lets a change of policy cut the answer off. Before the send, the
// ledger checks the policy itself, and its refusal says more than a reset.
func (d *Reply) watchPolicy() {
	if d.x.use != nil && d.AtClose == nil {
		d.AtClose = d.x.watchPolicy()
	}
}

// write fails for good once it has failed. The answer is still wanted for the record.
func (d *Reply) write(head *api.Response, part []byte, last bool) {
	d.Failed = d.Failed || d.out.write(head, part, last) != nil
}

func headOf(resp *api.Response, actionID string) *api.Response {
	header := http.Header{}
	maps.Copy(header, resp.Header)
	if actionID != "" {
		header.Set(api.HeaderAction, actionID)
	}
	return &api.Response{Status: resp.Status, Header: header}
}

// Whole writes a response in one piece.
func (d *Reply) Whole(resp *api.Response, actionID string) {
	head := headOf(resp, actionID)
	switch {
	case d.out == nil:
		// A call that was cancelled must get no result.
		d.Failed = d.Ctx.Err() != nil || d.x.session.answer(d.x.message(resp), d.x.call.echo) != nil
	case resp.Status == http.StatusNoContent || resp.Status == http.StatusNotModified || d.x.req.Method == http.MethodHead:
		d.write(head, nil, true)
	default:
		head.Header["Content-Length"] = []string{strconv.Itoa(len(resp.Body))}
		d.write(head, resp.Body, true)
	}
}

// Accept answers 202, and leaves Ctx to end when the guest closes the connection or
// resets the stream.
func (d *Reply) Accept(actionID string) {
	accepted := &api.Response{Status: http.StatusAccepted}
	if d.x.stream == nil {
		d.Whole(accepted, actionID)
		return
	}
	d.stream(accepted, actionID, nil)
	d.x.stream.owed = false
}

// stream writes part of a response, and first its head if this is the first.
func (d *Reply) stream(resp *api.Response, actionID string, part []byte) {
	var head *api.Response
	if !d.streaming {
		head, d.streaming = headOf(resp, actionID), true
	}
	d.write(head, part, false)
}

// endStream writes the last part of a response that stream began.
func (d *Reply) endStream(part []byte) { d.write(nil, part, true) }
