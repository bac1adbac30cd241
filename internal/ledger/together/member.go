package together

import (
	"context"
	"errors"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// A member is one caller's transaction.
type member struct {
	ctx             context.Context
	etcd            *clientv3.Client
	when            []clientv3.Cmp
	then, otherwise []clientv3.Op

	// bytes is about its size, once kind has been called.
	bytes int
	done  chan result
}

type result struct {
	resp *clientv3.TxnResponse
	err  error
}

type kind int

const (
	kindAlone kind = iota
	kindRead
	kindWrite
)

// kind lets only small transactions on single keys share a call. One under a
// mandate goes alone. So does one that only deletes, which a full etcd must not refuse.
func (m *member) kind() kind {
	if catalog.HasMandate(m.ctx) || len(m.then) == 0 || max(len(m.when), len(m.then), len(m.otherwise)) > maxMemberOps {
		return kindAlone
	}
	for _, c := range m.when {
		if len(c.GetCompare().GetRangeEnd()) > 0 {
			return kindAlone
		}
		m.bytes += opBytes + len(c.KeyBytes()) + len(c.ValueBytes())
	}
	changes := false
	for _, ops := range [][]clientv3.Op{m.then, m.otherwise} {
		for _, op := range ops {
			if op.IsTxn() || len(op.RangeBytes()) > 0 || op.Rev() != 0 {
				return kindAlone
			}
			changes = changes || !op.IsGet()
			m.bytes += opBytes + len(op.KeyBytes()) + len(op.ValueBytes())
		}
	}
	switch {
	case m.bytes > maxBytes:
		return kindAlone
	case !changes:
		return kindRead
	case slices.ContainsFunc(m.then, clientv3.Op.IsPut):
		return kindWrite
	}
	return kindAlone
}

var errSingly = errors.New("these must be sent singly")

// changedNothing reports whether a call was turned down before anything was written, for
// what may be one member's fault. After any other error it may have committed, and only
// a member's caller knows whether it can be made again.
func changedNothing(err error) bool {
	return slices.ContainsFunc([]error{
		errSingly, rpctypes.ErrTooManyOps, rpctypes.ErrRequestTooLarge, rpctypes.ErrDuplicateKey, rpctypes.ErrEmptyKey, rpctypes.ErrLeaseNotFound,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}

// send answers each of the members, which b has admitted.
func send(b bundle, members []*member) {
	var (
		answers []*clientv3.TxnResponse
		err     = errSingly
	)
	if len(members) > 1 {
		ctx, cancel := whileAnyWaits(members)
		answers, err = b.commit(ctx, members)
		cancel()
	}
	var calls sync.WaitGroup
	for i, m := range members {
		switch {
		case err == nil:
			m.done <- result{resp: answers[i]}
		case changedNothing(err):
			calls.Go(func() {
				resp, err := m.alone()
				m.done <- result{resp, err}
			})
		default:
			m.done <- result{err: err}
		}
	}
	calls.Wait()
}

// whileAnyWaits returns a context that ends when all of the members' have.
func whileAnyWaits(members []*member) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		for _, m := range members {
			select {
			case <-m.ctx.Done():
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}

func (m *member) alone() (*clientv3.TxnResponse, error) {
	return catalog.Commit(m.ctx, m.etcd, m.when, m.then, m.otherwise)
}
