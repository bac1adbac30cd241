// Package loglimit keeps guests from filling a host's log.
package loglimit

import (
	"context"
	"log/slog"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// The lines let through, each second and at once.
const (
	perSecond = 1
	burst     = 100
)

// New returns a log for events that guests can cause. It drops warnings and
// lesser lines that come too fast, and the next line says how many. Errors all pass.
func New(log *slog.Logger) *slog.Logger {
	return slog.New(handler{log.Handler(), rate.NewLimiter(perSecond, burst), new(atomic.Int64)})
}

type handler struct {
	slog.Handler
	limiter *rate.Limiter
	dropped *atomic.Int64
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	if r.Level < slog.LevelError && !h.limiter.Allow() {
		h.dropped.Add(1)
		return nil
	}
	if n := h.dropped.Swap(0); n > 0 {
		r = r.Clone()
		r.AddAttrs(slog.Int64("lines_dropped", n))
	}
	return h.Handler.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.limiter, h.dropped}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.limiter, h.dropped}
}
