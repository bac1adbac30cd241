package ledger

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// flushPause bounds how often a busy guest's marks are stored.
const flushPause = 100 * time.Millisecond

// Execution is the ledger as one run of a session uses it. It is safe for
// concurrent use.
type Execution struct {
	l       *Ledger
	session catalog.Session
	// courier is true if it sends proposals in the guest's place. It then stores no marks.
	courier bool

	// turn is held while reading or changing etcd on the execution's behalf, so
	// that its claims do not race each other. It guards known.
	turn  chan struct{}
	known known

	// unrecorded is this execution's part of the Ledger's.
	unrecorded atomic.Int64
	// traced counts the actions that this hostd has put in the trace of its start.
	traced atomic.Int64

	// mu is never held across a call to etcd.
	mu       sync.Mutex
	view     *view
	flushing bool
	// replaced is known.stale, for those who hold mu and not the turn.
	replaced bool
	closed   bool
}

// known is what the execution last read.
type known struct {
	session, marks, head, quarantine int64 // revisions

	stale, quarantined bool
	policyID           string
	staged             bool
	desk               desk
	// calm is true if the last read found no other's action, and no key or alias, and
	// no claim has failed since. A guess is then likely to be right.
	calm bool
	// When either of these changes, the view is built anew.
	begun, generation string
	// last is the family's last action.
	last uint64
	// intakes says, by family, which actions the view has taken in.
	intakes map[string]*intake
	// recounted is when the unfinished commands were last read.
	recounted time.Time
}

// Attach returns the ledger of the execution that s.Epoch names. It reads
// nothing yet, so Begin may come before or after.
func (l *Ledger) Attach(s *catalog.Session) *Execution {
	return &Execution{l: l, session: *s, turn: make(chan struct{}, 1), known: known{desk: deskOf(s)}}
}

func (e *Execution) sessionKey() string {
	return e.l.cfg.Catalog.Sessions.Key(e.session.Project, e.session.ID)
}

func (e *Execution) takeTurn(ctx context.Context) (release func(), err error) {
	release = func() { <-e.turn }
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	select {
	case e.turn <- struct{}{}:
		return release, nil // and no timer was needed
	default:
	}
	select {
	case e.turn <- struct{}{}:
		return release, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(2 * e.l.cfg.Timing.Call):
		return nil, api.Errorf(api.CodeUnavailable, "etcd: earlier calls have not returned")
	}
}

// asLastRead holds while the session and the quarantine are as they were last read.
func (e *Execution) asLastRead() []clientv3.Cmp {
	return []clientv3.Cmp{unchanged(e.sessionKey(), e.known.session), unchanged(quarantineKey, e.known.quarantine)}
}

var errStale = api.Errorf(api.CodeWrongState, "this execution has been replaced, or its session deleted")

// Marks stores the execution's marks and returns them, for a checkpoint. Call
// it while the VM is paused.
func (e *Execution) Marks(ctx context.Context) (catalog.Marks, error) {
	release, err := e.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	// Read first: waivers and the family's head change elsewhere.
	if _, err := e.sync(ctx, nil); err != nil {
		return nil, err
	}
	if err := e.flush(ctx); err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.view.marks[0].Head = e.known.last
	return e.view.marks.carrying(&e.known.desk, e.view.postbag.answered, e.known.staged).encode()
}

// Flush stores the marks now. They are also stored soon after each change. An
// execution that has been replaced stores nothing, and that is no error.
func (e *Execution) Flush(ctx context.Context) error {
	release, err := e.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := e.flush(ctx); !errors.Is(err, errStale) {
		return err
	}
	return nil
}

func (e *Execution) flush(ctx context.Context) error {
	for !e.known.stale {
		e.mu.Lock()
		v := e.view
		if v == nil || !v.dirty {
			e.mu.Unlock()
			return nil
		}
		v.dirty = false
		op := put(marksKey(e.session.ID), sessionMarks{Begun: e.known.begun, Marks: v.marks, Used: v.used, Answered: v.postbag.answered})
		e.mu.Unlock()

		when := append(e.asLastRead(), unchanged(marksKey(e.session.ID), e.known.marks))
		resp, err := e.l.txn(ctx, when, []clientv3.Op{op})
		if err == nil && resp.Succeeded {
			e.known.marks = resp.Header.Revision
			return nil
		}
		e.mu.Lock()
		v.dirty = true
		e.mu.Unlock()
		if err == nil {
			_, err = e.sync(ctx, nil)
		}
		if err != nil {
			return err
		}
	}
	return errStale
}

// flushSoon starts storing the marks in the background. The caller holds mu.
func (e *Execution) flushSoon() {
	if e.flushing || e.courier {
		return
	}
	e.flushing = true
	e.l.insist(context.Background(), func(ctx context.Context) error {
		for {
			if err := e.Flush(ctx); err != nil {
				return err
			}
			time.Sleep(flushPause)
			e.mu.Lock()
			again := e.view.dirty && !e.replaced
			e.flushing = again
			e.mu.Unlock()
			if !again {
				return nil
			}
		}
	})
}

// Missed is Ledger.Missed for a running guest, whose open requests it leaves
// out.
func (e *Execution) Missed(ctx context.Context, limit int) ([]api.Action, int, error) {
	if _, err := e.Marks(ctx); err != nil {
		return nil, 0, err
	}
	e.mu.Lock()
	open := map[ref]bool{}
	for at := range e.view.open {
		open[at] = true
	}
	e.mu.Unlock()
	return e.l.missed(ctx, &e.session, limit, open)
}
