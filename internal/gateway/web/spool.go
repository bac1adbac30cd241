package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/spool"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	// Each stepBytes of a spooled body has an uploadTimeout of its own.
	stepBytes = 1 << 20
	// slowestUpstream, in bytes a second, sets a spooled write's send deadline. There must be
	// one, since other hosts go by it to know that nobody can still be sending.
	slowestUpstream = 128 << 10
)

var errStalled = errors.New("upstream stopped taking the request, or did not answer it in time")

// spooled is a body on disk.
type spooled struct {
	*spool.File
	// idle is set while the body is being sent.
	idle atomic.Pointer[watchdog]
}

// watchdog fires unless it is put off.
type watchdog struct {
	*time.Timer
	patience time.Duration
}

// spoolBody puts the body on disk. start is what has been read of it.
func (x *Exchange) spoolBody(start []byte) error {
	file, err := x.gate.Limits.Spool.Create(x.req.Context(), x.req.ContentLength)
	if err != nil {
		return err
	}
	x.reading = true
	_, err = file.Write(start)
	x.keepBodyRoom(0)
	buffer := make([]byte, smallBytes)
	for n := int64(stepBytes); err == nil && n == stepBytes; {
		x.awaitBodyUntil(time.Now().Add(uploadTimeout))
		n, err = io.CopyBuffer(file, io.LimitReader(x.req.Body, stepBytes), buffer)
	}
	if err != nil {
		file.Close()
		return err
	}
	x.spooled = &spooled{File: file}
	return nil
}

// scan sums up a large body.
func (x *Exchange) scan(body *fingerprint.Body) *api.Refusal {
	ctx := x.req.Context()
	scanned, refusal := x.gate.AwaitScan(ctx)
	if refusal != nil {
		return refusal
	}
	defer scanned()
	err := body.Scan(ctx)
	switch {
	case ctx.Err() != nil:
		return gate.Busy()
	case err != nil:
		return x.diskFailed(err)
	}
	return nil
}

func (x *Exchange) diskFailed(err error) *api.Refusal {
	x.gate.Host.Log.Warn("gateway: could not spool a request's body", "session", x.gate.Session.ID, "error", err)
	return gate.Refuse(api.RefusedBusy, "This request was not sent, because a body over %d MiB is kept on the host's disk, which is too full or has failed: send less at a time, or try again once an operator has made room.", gate.MaxRequestBytes>>20)
}

// uploadTime is the most that sending the body may take.
func (b *spooled) uploadTime() time.Duration {
	return time.Duration(b.Size()/slowestUpstream) * time.Second
}

// get is a request's GetBody.
func (b *spooled) get() (io.ReadCloser, error) {
	return io.NopCloser(progressReader{b.Open(), b}), nil
}

// progressReader takes each read for a sign that upstream has taken the one before.
type progressReader struct {
	from io.Reader
	body *spooled
}

func (r progressReader) Read(p []byte) (int, error) {
	if idle := r.body.idle.Load(); idle != nil {
		idle.Reset(idle.patience)
	}
	return r.from.Read(p)
}

// watch ends a send long before its deadline if it stalls. From the last bytes that
// it took, upstream has as long as it has for the whole of a small write.
func (b *spooled) watch(connect ledger.Connect) ledger.Connect {
	return func(ctx context.Context) (ledger.Wire, error) {
		wire, err := connect(ctx)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context, dispatch ledger.Dispatch) ledger.Outcome {
			deadline, _ := ctx.Deadline() // a Wire's always has one
			patience := time.Until(deadline) - b.uploadTime()
			ctx, stop := context.WithCancelCause(ctx)
			defer stop(nil)
			idle := &watchdog{time.AfterFunc(patience, func() { stop(errStalled) }), patience}
			defer idle.Stop()
			b.idle.Store(idle)
			defer b.idle.Store(nil)
			outcome := wire(ctx, dispatch)
			if outcome.State == api.ActionInDoubt && errors.Is(context.Cause(ctx), errStalled) {
				outcome.Detail = errStalled.Error()
			}
			return outcome
		}, nil
	}
}

// attachBody gives req the exchange's body, if that has been read.
func (x *Exchange) attachBody(req *http.Request) {
	switch b := x.spooled; {
	case b != nil:
		req.GetBody, req.ContentLength, req.TransferEncoding = b.get, b.Size(), nil
		req.Body, _ = b.get() // it cannot fail
	case x.body != nil:
		setBody(req, x.body)
	}
}
