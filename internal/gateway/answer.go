package gateway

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
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const lastChunk = "0\r\n\r\n"

// answer gives the guest what the ledger returned.
func (d *delivery) answer(answer *ledger.Answer, err error, s *sender) {
	x := d.x
	if err != nil {
		refusal, ok := errors.AsType[*api.Refusal](err)
		if !ok || d.ctx.Err() != nil {
			x.note(verdictAbandoned, 0, "")
			// A client that closed only its own side is still listening.
			d.whole(abandoned(), "")
			return
		}
		d.whole(x.renderWrite(refusal), "")
		return
	}
	id := answer.Action.ID
	if answer.Refusal != nil {
		d.refuse(answer)
		return
	}
	resp, verdict := answer.Response, verdictSent
	if answer.Replayed {
		resp, verdict = x.replay(resp), verdictReplayed
	}
	x.note(verdict, resp.Status, id)
	body := resp.Body
	if s.relay != nil && !s.relay.silent {
		body = s.relay.tail
	}
	d.deliver(answer, func() {
		switch {
		case s.rest != nil:
			d.stream(resp, id, body)
			d.streamRest(s)
		case d.streaming:
			_, _ = d.Write(append(chunk(body), lastChunk...))
		default:
			d.whole(&api.Response{Status: resp.Status, Header: resp.Header, Body: body}, id)
		}
	})
}

func abandoned() *api.Response {
	refusal := refuse(api.RefusedBadRequest, "This request was not sent, because it was cancelled or its connection was closed: keep the connection open until the answer comes.")
	return &api.Response{Status: http.StatusBadRequest, Header: http.Header{"Content-Type": {"application/json"}}, Body: toJSON(api.RefusalBody{Error: refusal})}
}

// refuse tells the guest about an action that has no answer to give.
func (d *delivery) refuse(answer *ledger.Answer) {
	resp := d.x.renderWrite(answer.Refusal)
	switch {
	case !d.streaming:
		d.deliver(answer, func() { d.whole(resp, answer.Action.ID) })
	case d.x.rpc.isCall():
		d.deliver(answer, func() { _, _ = d.Write(append(chunk(newEvent(resp.Body)), lastChunk...)) })
	default:
		// The status has gone out, and only a reset can take it back.
		answer.Lost()
		abort(d.x.conn.raw.tcp)
	}
}

// replay fits a recorded answer to the request that it now answers.
func (x *exchange) replay(recorded *api.Response) *api.Response {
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

// whole writes a response in one piece.
func (d *delivery) whole(resp *api.Response, actionID string) {
	if resp.Status == http.StatusNoContent || resp.Status == http.StatusNotModified || d.x.req.Method == http.MethodHead {
		_, _ = d.Write(head(resp, actionID, "", ""))
		return
	}
	_, _ = d.Write(append(head(resp, actionID, "Content-Length", strconv.Itoa(len(resp.Body))), resp.Body...))
}

// stream writes part of a response, and first its head if this is the first.
func (d *delivery) stream(resp *api.Response, actionID string, part []byte) {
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
func (d *delivery) streamRest(s *sender) {
	defer context.AfterFunc(d.ctx, s.hangUp)()
	buf := copyBuffers.Get()
	defer copyBuffers.Put(buf)
	for !d.failed {
		d.flush()
		_ = s.conn.SetReadDeadline(time.Now().Add(stallTimeout))
		n, err := s.rest.Read(buf)
		switch {
		case errors.Is(err, io.EOF):
			_, _ = d.Write(append(chunk(buf[:n]), lastChunk...))
			return
		case err != nil:
			d.failed = true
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
