package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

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
	if answer.ProposalID != "" {
		resp := x.provisional(answer.ProposalID)
		x.Note(gate.VerdictStaged, resp.Status, "")
		d.Deliver(answer, func() { d.Whole(resp, "") })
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
		case s.rest != nil && d.out != nil:
			d.stream(resp, id, body)
			d.streamRest(s)
		case d.streaming:
			d.endStream(body)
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
		d.Deliver(answer, func() { d.endStream(newEvent(resp.Body)) })
	default:
		// The status has gone out, and only a reset can take it back.
		answer.Lost()
		d.x.cut()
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
			d.endStream(buf[:n])
			return
		case err != nil:
			d.Failed = true
		case n > 0:
			d.write(nil, buf[:n], false)
		}
	}
}
