package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// CheckOpaque says whether the guest may send traffic that the ledger cannot read
// to req's origin and lane. It claims nothing. Its errors are those of Do. req must
// have no key, alias or gist.
func (e *Execution) CheckOpaque(ctx context.Context, req Request) error {
	_, err := e.stepOpaque(ctx, req, false)
	return err
}

// ClaimOpaque records that the guest is about to send such traffic. If ctx ends before
// a call of Marks, the action is either in those marks or never made.
//
// The action is stored already done, together with marks in which it is seen. So no
// crash can leave it in doubt, or holding its own guest.
func (e *Execution) ClaimOpaque(ctx context.Context, req Request) (*Opaque, error) {
	failpoint.Hit(ctx, PointDecided) // by CheckOpaque, when the connection was made
	d, err := e.stepOpaque(ctx, req, true)
	if err != nil {
		return nil, err
	}
	r := d.actions[0]
	metrics.Actions.WithLabelValues(string(r.State)).Inc()
	return &Opaque{e: e, record: r}, nil
}

// stepOpaque fails unless the verdict is to send.
func (e *Execution) stepOpaque(ctx context.Context, req Request, claim bool) (decision, error) {
	// No other request has this fingerprint, so nothing can answer it.
	req.Method, req.Fingerprint = api.MethodConnect, []byte(rand.Text())
	q, began := e.l.newQuery(req), time.Now()
	q.opaque = true
	d, err := e.decideOpaque(ctx, q, claim, began.Add(e.l.cfg.Timing.Patience))
	if err != nil {
		e.trace(ctx, q, began, nil, err)
	} else if claim {
		e.trace(ctx, q, began, &Answer{Action: api.Action{ID: d.actions[0].ID}}, nil)
	}
	return d, err
}

func (e *Execution) decideOpaque(ctx context.Context, q *query, claim bool, patience time.Time) (decision, error) {
	for {
		d, _, err := e.step(ctx, q, claim)
		if err != nil {
			return d, e.unreachable(ctx, err)
		}
		if d.verdict == verdictSend {
			return d, nil
		}
		if err := e.turnAway(ctx, q, d, patience); !errors.Is(err, errAgain) {
			return d, err
		}
	}
}

// saveMarksWith stores the marks as they would be if a new action were seen.
func (e *Execution) saveMarksWith(r *record) clientv3.Op {
	e.mu.Lock()
	defer e.mu.Unlock()
	own := *e.view.marks[0]
	own.Seen = slices.Clone(own.Seen)
	own.Seen.add(r.Seq)
	return put(marksKey(e.session.ID), sessionMarks{Begun: e.known.begun, Marks: append(marks{&own}, e.view.marks[1:]...), Used: e.view.used, Answered: e.view.postbag.answered})
}
