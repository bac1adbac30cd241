package http1

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const lastChunk = "0\r\n\r\n"

// Reply writes HTTP to a connection that has been taken from net/http.
type Reply struct {
	*delivery.Delivery
	x *Exchange
	// streaming is true once a head has been written.
	streaming bool
}

// TakeOver takes the connection from net/http. The caller must close the Reply.
func (x *Exchange) TakeOver() (*Reply, error) {
	d, err := x.gate.TakeOver(x.conn, x.conn.Raw, func() error {
		_, _, err := http.NewResponseController(x.w).Hijack()
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Reply{Delivery: d, x: x}, nil
}

// watchPolicy lets a change of policy cut the connection. Before the send, the
// ledger checks the policy itself, and its refusal says more than a reset.
func (d *Reply) watchPolicy() {
	if d.AtClose == nil {
		d.AtClose = d.x.watchPolicy()
	}
}

// Answer gives the guest what the ledger returned for an action with no upstream.
func (d *Reply) Answer(answer *ledger.Answer, err error) { d.answer(answer, err, &sender{}) }

// answer gives the guest what the ledger returned.
func (d *Reply) answer(answer *ledger.Answer, err error, s *sender) {
	x := d.x
	if err != nil {
		refusal, ok := errors.AsType[*api.Refusal](err)
		if !ok || d.Ctx.Err() != nil {
			x.Note(gate.VerdictAbandoned, 0, "")
			// A client that closed only its own side is still listening.
			d.Whole(abandoned(), "")
			return
		}
		d.Whole(x.renderWrite(refusal), "")
		return
	}
	id := answer.Action.ID
	if answer.Refusal != nil {
		d.refuse(answer)
		return
	}
	resp, verdict := answer.Response, gate.VerdictSent
	if answer.Replayed {
		resp, verdict = x.replay(resp), gate.VerdictReplayed
	}
	x.Note(verdict, resp.Status, id)
	body := resp.Body
	if s.relay != nil && !s.relay.silent {
		body = s.relay.tail
	}
	d.Deliver(answer, func() {
		switch {
		case s.rest != nil:
			d.stream(resp, id, body)
			d.streamRest(s)
		case d.streaming:
			_, _ = d.Write(append(chunk(body), lastChunk...))
		default:
			d.Whole(&api.Response{Status: resp.Status, Header: resp.Header, Body: body}, id)
		}
	})
}

func abandoned() *api.Response {
	refusal := gate.Refuse(api.RefusedBadRequest, "This request was not sent, because it was cancelled or its connection was closed: keep the connection open until the answer comes.")
	return &api.Response{Status: http.StatusBadRequest, Header: http.Header{"Content-Type": {"application/json"}}, Body: ToJSON(api.RefusalBody{Error: refusal})}
}

// refuse tells the guest about an action that has no answer to give.
func (d *Reply) refuse(answer *ledger.Answer) {
	resp := d.x.renderWrite(answer.Refusal)
	switch {
	case !d.streaming:
		d.Deliver(answer, func() { d.Whole(resp, answer.Action.ID) })
	case d.x.rpc.isCall():
		d.Deliver(answer, func() { _, _ = d.Write(append(chunk(newEvent(resp.Body)), lastChunk...)) })
	default:
		// The status has gone out, and only a reset can take it back.
		answer.Lost()
		delivery.Abort(d.x.conn.Raw.TCP)
	}
}

// replay fits a recorded answer to the request that it now answers.
func (x *Exchange) replay(recorded *api.Response) *api.Response {
	header := http.Header{}
	for name, values := range recorded.Header {
		for _, value := range values {
			header.Add(name, value)
		}
	}
	removeHopByHop(header)
	header.Del("Mcp-Session-Id")
	header.Set("Idempotent-Replayed", "true")
	resp := &api.Response{Status: recorded.Status, Header: header, Body: recorded.Body}
	// An operator's answer may come with no type, and MCP clients need one.
	if header.Get("Content-Type") == "" && json.Valid(resp.Body) {
		header.Set("Content-Type", "application/json")
	}
	resp.Body = x.rpc.readdress(resp)
	return resp
}

// head returns the start of a response, with framing as one more header.
func head(resp *api.Response, actionID, framing, value string) []byte {
	header := http.Header{"Connection": {"close"}}
	maps.Copy(header, resp.Header)
	if actionID != "" {
		header.Set(api.HeaderAction, actionID)
	}
	if framing != "" {
		header.Set(framing, value)
	}
	text := bytes.NewBuffer(fmt.Appendf(nil, "HTTP/1.1 %03d %s\r\n", resp.Status, http.StatusText(resp.Status)))
	_ = header.Write(text) // a Buffer takes everything
	return append(text.Bytes(), "\r\n"...)
}

// Whole writes a response in one piece.
func (d *Reply) Whole(resp *api.Response, actionID string) {
	if resp.Status == http.StatusNoContent || resp.Status == http.StatusNotModified || d.x.req.Method == http.MethodHead {
		_, _ = d.Write(head(resp, actionID, "", ""))
		return
	}
	_, _ = d.Write(append(head(resp, actionID, "Content-Length", strconv.Itoa(len(resp.Body))), resp.Body...))
}

// stream writes part of a response, and first its head if this is the first.
func (d *Reply) stream(resp *api.Response, actionID string, part []byte) {
	var out []byte
	if !d.streaming {
		out, d.streaming = head(resp, actionID, "Transfer-Encoding", "chunked"), true
	}
	out = append(out, chunk(part)...)
	if len(out) > 0 {
		_, _ = d.Write(out) // the answer is still wanted for the record
	}
}

// streamRest relays what is left of an answer that was too large to keep.
func (d *Reply) streamRest(s *sender) {
	defer context.AfterFunc(d.Ctx, s.hangUp)()
	buf := copyBuffers.Get()
	defer copyBuffers.Put(buf)
	for !d.Failed {
		d.Flush()
		_ = s.conn.SetReadDeadline(time.Now().Add(delivery.StallTimeout))
		n, err := s.rest.Read(buf)
		switch {
		case errors.Is(err, io.EOF):
			_, _ = d.Write(append(chunk(buf[:n]), lastChunk...))
			return
		case err != nil:
			d.Failed = true
		case n > 0:
			_, _ = d.Write(chunk(buf[:n]))
		}
	}
}

// chunk returns nothing for no data, since an empty chunk would end the body.
func chunk(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	return fmt.Appendf(nil, "%x\r\n%s\r\n", len(data), data)
}
