package together

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// maxOps is etcd's default limit. It counts a nested transaction's operations
	// together with those of the one around it.
	maxOps       = 128
	maxMemberOps = 32
	// maxBytes stays well under etcd's default of 1.5 MiB a request.
	maxBytes = 512 << 10
	// opBytes is more than an operation's framing takes.
	opBytes = 32
)

// A bundle is one call to etcd, for several members.
type bundle interface {
	// admit takes m in if it fits. The first always does.
	admit(m *member) bool
	// commit returns an answer for each of the members that were admitted.
	commit(ctx context.Context, members []*member) ([]*clientv3.TxnResponse, error)
}

type writes struct {
	nested []clientv3.Op
	bytes  int
	// written has every key that a member names, and whether it writes it.
	written map[string]bool
}

func newWrites() bundle { return &writes{written: map[string]bool{}} }

// keys ranges over the keys that m names, with whether it writes each.
func (m *member) keys(yield func(key []byte, writes bool) bool) {
	for _, c := range m.when {
		if !yield(c.KeyBytes(), false) {
			return
		}
	}
	for _, ops := range [][]clientv3.Op{m.then, m.otherwise} {
		for _, op := range ops {
			if !yield(op.KeyBytes(), !op.IsGet()) {
				return
			}
		}
	}
}

func (w *writes) admit(m *member) bool {
	if len(w.nested) == maxOps-maxMemberOps || w.bytes+m.bytes > maxBytes {
		return false
	}
	for key, writes := range m.keys {
		if written, named := w.written[string(key)]; written || named && writes {
			return false
		}
	}
	for key, writes := range m.keys {
		w.written[string(key)] = w.written[string(key)] || writes
	}
	w.nested, w.bytes = append(w.nested, clientv3.OpTxn(m.when, m.then, m.otherwise)), w.bytes+m.bytes
	return true
}

func (w *writes) commit(ctx context.Context, members []*member) ([]*clientv3.TxnResponse, error) {
	resp, err := members[0].etcd.Txn(ctx).Then(w.nested...).Commit()
	if err != nil {
		return nil, err
	}
	answers := make([]*clientv3.TxnResponse, len(members))
	for i, r := range resp.Responses {
		// etcd leaves a nested transaction's header empty.
		own := r.GetResponseTxn()
		answers[i] = &clientv3.TxnResponse{Header: resp.Header, Succeeded: own.GetSucceeded(), Responses: own.GetResponses()}
	}
	return answers, nil
}

type reads struct {
	when  []clientv3.Cmp
	gets  []clientv3.Op
	bytes int
}

func newReads() bundle { return new(reads) }

func (r *reads) admit(m *member) bool {
	if len(r.when)+len(m.when) > maxOps || len(r.gets)+len(m.then) > maxOps || r.bytes+m.bytes > maxBytes {
		return false
	}
	r.when, r.gets, r.bytes = append(r.when, m.when...), append(r.gets, m.then...), r.bytes+m.bytes
	return true
}

func (r *reads) commit(ctx context.Context, members []*member) ([]*clientv3.TxnResponse, error) {
	resp, err := members[0].etcd.Txn(ctx).If(r.when...).Then(r.gets...).Commit()
	if err != nil {
		return nil, err
	}
	if !resp.Succeeded {
		return nil, errSingly
	}
	answers, rest := make([]*clientv3.TxnResponse, len(members)), resp.Responses
	for i, m := range members {
		n := len(m.then)
		answers[i], rest = &clientv3.TxnResponse{Header: resp.Header, Succeeded: true, Responses: rest[:n:n]}, rest[n:]
	}
	return answers, nil
}
