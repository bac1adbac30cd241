package web

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/spool"
)

const (
	// uploadTimeout bounds the reading of as much of a body as is kept in memory.
	uploadTimeout = 5 * time.Minute
	// maxDiscardBytes bounds what is read of a body that is refused.
	maxDiscardBytes = 4 * gate.MaxRequestBytes
)

// ReadBody reads the body into memory, the first time that it is called.
func (x *Exchange) ReadBody() ([]byte, *api.Refusal) {
	refusal := x.takeBody("the gateway must read it whole")
	return x.body, refusal
}

// takeBody reads the body to its end, the first time that it is called. One that is too
// large for memory is spooled, unless whyParse gives a reason that it cannot be.
func (x *Exchange) takeBody(whyParse string) *api.Refusal {
	var err error
	switch {
	case x.spooled != nil && whyParse != "":
		err = errOverLimit // the policy has changed
	case !x.taken():
		err = x.receiveBody(whyParse == "")
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errOverLimit):
		return gate.Refuse(api.RefusedTooLarge, "This request was not sent, because its body is over %d MiB, which is too large to parse, and %s: send less at a time, or ask an operator to change the policy.", gate.MaxRequestBytes>>20, whyParse)
	case errors.Is(err, spool.ErrTooLarge):
		return gate.Refuse(api.RefusedTooLarge, "This request was not sent, because its body may have at most %d MiB: send it in parts.", x.gate.Limits.Spool.MaxBytes>>20)
	case errors.Is(err, spool.ErrNoRoom):
		return gate.Refuse(api.RefusedBusy, "This request was not sent, because other large bodies have all the room on the host's disk that it may use: send fewer at once, or try it again shortly.")
	case errors.Is(err, spool.ErrDisk):
		return x.diskFailed(err)
	case errors.Is(err, errNoRoom):
		return gate.Busy()
	}
	return gate.Refuse(api.RefusedBadRequest, "This request was not sent, because its body did not arrive whole: send it again.")
}

// receiveBody begins in memory unless the body is declared to be too large for that.
func (x *Exchange) receiveBody(maySpool bool) error {
	var (
		start []byte
		err   = errOverLimit
	)
	if x.req.ContentLength <= gate.MaxRequestBytes {
		x.awaitBodyUntil(time.Now().Add(uploadTimeout))
		x.reading = true
		start, err = readAll(x.req.Body, gate.MaxRequestBytes, x.growBody, nil)
	}
	switch {
	case err == nil:
		x.body = start
		x.keepBodyRoom(int64(cap(start)))
	case errors.Is(err, errOverLimit) && maySpool:
		err = x.spoolBody(start)
	}
	if err == nil {
		x.awaitBodyUntil(time.Time{})
	}
	return err
}

func (x *Exchange) awaitBodyUntil(deadline time.Time) {
	_ = http.NewResponseController(x.w).SetReadDeadline(deadline) // if the connection has closed, the read says so
}

// bodyBytes returns the size of a body that has been taken.
func (x *Exchange) bodyBytes() int64 {
	if x.spooled != nil {
		return x.spooled.Size()
	}
	return int64(len(x.body))
}

// discardBody reads on for a while before a refusal, since many clients look at
// no answer until they have written everything.
func (x *Exchange) discardBody() {
	if x.taken() || x.req.ContentLength == 0 {
		return
	}
	x.keepBodyRoom(0)
	x.w.Header().Set("Connection", "close")
	if x.reading || x.req.Header.Get("Expect") == "" && x.req.ContentLength <= maxDiscardBytes {
		x.awaitBodyUntil(time.Now().Add(10 * time.Second))
		_, _ = io.CopyN(io.Discard, x.req.Body, maxDiscardBytes)
	}
}
