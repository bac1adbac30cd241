package upstream

import (
	"slices"
	"sync"
	"time"
)

const (
	// maxIdle bounds the connections in one Pool.
	maxIdle = 8
	// warinessLasts is how long a Pool keeps nothing, once a server has closed one early.
	warinessLasts = 10 * time.Minute
)

// Pool keeps connections between writes. It only hands them out: unlike an
// http.Transport it sends nothing, and so cannot send anything again. Its zero
// value is ready, and is safe for concurrent use.
type Pool struct {
	mu        sync.Mutex
	idle      []*Idle
	closed    bool
	waryUntil time.Time
}

// Keep takes over a connection to a place, on which all has been sent and read.
// It may be used again within limit.
func (p *Pool) Keep(place string, c Conn, limit time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == maxIdle || time.Now().Before(p.waryUntil) {
		_ = c.Socket.Close()
		return
	}
	idle := &Idle{Conn: c, pool: p, place: place, until: time.Now().Add(limit)}
	idle.expiry = time.AfterFunc(limit, func() {
		if p.remove(func(other *Idle) bool { return other == idle }) != nil {
			_ = c.Socket.Close()
		}
	})
	p.idle = append(p.idle, idle)
}

// Take returns the connection to a place that was used last, or nil. The caller must close its Socket, or Keep it.
func (p *Pool) Take(place string) *Idle {
	for {
		idle := p.remove(func(other *Idle) bool { return other.place == place })
		if idle == nil || idle.Usable() {
			return idle
		}
		_ = idle.Socket.Close()
	}
}

func (p *Pool) remove(wanted func(*Idle) bool) *Idle {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, idle := range slices.Backward(p.idle) {
		if wanted(idle) {
			p.idle = slices.Delete(p.idle, i, i+1)
			idle.expiry.Stop()
			return idle
		}
	}
	return nil
}

// Beware notes that a server gave up a connection within its limit. It may do so again,
// just as a write is on its way, so for a while every write gets a new one.
func (p *Pool) Beware() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waryUntil = time.Now().Add(warinessLasts)
	p.empty()
}

// CloseIdleConnections empties the Pool for good.
func (p *Pool) CloseIdleConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.empty()
}

func (p *Pool) empty() {
	for _, idle := range p.idle {
		idle.expiry.Stop()
		_ = idle.Socket.Close()
	}
	p.idle = nil
}
