package gateway

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// uploadTimeout bounds the reading of a write's whole body.
const uploadTimeout = 5 * time.Minute

var (
	errOverLimit = errors.New("over the limit")
	errNoRoom    = errors.New("the guest's share of memory is used up")
)

// fill reads r to its end. Memory is charged to the Port as bytes arrive, never
// on a length's word. arrived, if set, is called after each read, and returns
// true to stop early.
func (x *exchange) fill(r io.Reader, limit int, arrived func(data []byte) bool) ([]byte, error) {
	data := []byte{}
	for {
		if len(data) == cap(data) {
			more := min(max(len(data), 4<<10), limit+1-len(data))
			if !x.p.buffered.TryAcquire(int64(more)) {
				return data, errNoRoom
			}
			x.held += int64(more)
			data = slices.Grow(data, more)[: len(data) : len(data)+more]
		}
		n, err := r.Read(data[len(data):cap(data)])
		switch data = data[:len(data)+n]; {
		case len(data) > limit:
			return data, errOverLimit
		case n > 0 && arrived != nil && arrived(data) || err == io.EOF:
			return data, nil
		case err != nil:
			return data, err
		}
	}
}

func (x *exchange) readBody() *api.Refusal {
	if x.body != nil {
		return nil
	}
	var (
		body []byte
		err  = errOverLimit
	)
	if x.req.ContentLength <= MaxRequestBytes {
		control := http.NewResponseController(x.w)
		_ = control.SetReadDeadline(time.Now().Add(uploadTimeout))
		x.reading = true
		if body, err = x.fill(x.req.Body, MaxRequestBytes, nil); err == nil {
			_ = control.SetReadDeadline(time.Time{})
		}
	}
	switch {
	case err == nil:
		x.body = body
		return nil
	case errors.Is(err, errOverLimit):
		return refuse(api.RefusedTooLarge, "This request was not sent, because the body of a write may have at most %d MiB: send less at a time, or ask an operator for an unrecorded rule.", MaxRequestBytes>>20)
	case errors.Is(err, errNoRoom):
		return busy()
	}
	return refuse(api.RefusedBadRequest, "This request was not sent, because its body did not arrive whole: send it again.")
}

// discardBody reads on for a while before a refusal, since many clients look at
// no answer until they have written everything.
func (x *exchange) discardBody() {
	if x.body != nil || x.req.ContentLength == 0 {
		return
	}
	x.p.buffered.Release(x.held)
	x.held = 0
	x.w.Header().Set("Connection", "close")
	if x.reading || x.req.Header.Get("Expect") == "" {
		_ = http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(10 * time.Second))
		_, _ = io.CopyN(io.Discard, x.req.Body, 4*MaxRequestBytes)
	}
}
