package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	// bodyAnswer is a line of JSON with the status and headers, then the body.
	bodyAnswer = "answer"
	// bodyRequest is a Request's Resend.
	bodyRequest = "request"

	maxInlineBytes = 8 << 10
)

// body is sealed under the cluster key, with its action's ID and its own name
// as the context. It is either here or in the store.
type body struct {
	Sealed []byte       `json:"sealed,omitempty"`
	Image  *store.Image `json:"image,omitempty"`
}

// putBody stores a large body at once, and returns the operation that records it.
func (l *Ledger) putBody(ctx context.Context, r *record, name string, plain []byte) (clientv3.Op, error) {
	b := body{Sealed: l.cfg.Key.Seal(r.ID+"/"+name, plain)}
	if len(plain) > maxInlineBytes {
		ctx, cancel := context.WithTimeout(ctx, l.cfg.Timing.Patience)
		defer cancel()
		image, err := l.cfg.Store.Put(ctx, bytes.NewReader(b.Sealed))
		if err != nil {
			return clientv3.Op{}, api.Errorf(api.CodeUnavailable, "store the %s of action %s: %v", name, r.ID, err)
		}
		b = body{Image: &image}
	}
	return put(r.ref().bodyKey(name), b), nil
}

func (l *Ledger) getBody(ctx context.Context, r *record, name string) ([]byte, error) {
	kvs, err := l.read(ctx, r.ref().bodyKey(name))
	if err != nil {
		return nil, err
	}
	var b body
	if err := decode(kvs[0], &b); err != nil {
		return nil, err
	}
	if b.Image != nil {
		ctx, cancel := context.WithTimeout(ctx, l.cfg.Timing.Patience)
		defer cancel()
		if b.Sealed, err = l.cfg.Store.ReadAll(ctx, *b.Image); err != nil {
			return nil, err
		}
	}
	return l.cfg.Key.Open(r.ID+"/"+name, b.Sealed)
}

func (l *Ledger) putAnswer(ctx context.Context, r *record, answer *api.Response) (clientv3.Op, error) {
	head, err := json.Marshal(api.Response{Status: answer.Status, Header: answer.Header})
	if err != nil {
		return clientv3.Op{}, err
	}
	return l.putBody(ctx, r, bodyAnswer, append(append(head, '\n'), answer.Body...))
}

func (l *Ledger) getAnswer(ctx context.Context, r *record) (*api.Response, error) {
	plain, err := l.getBody(ctx, r, bodyAnswer)
	if err != nil {
		return nil, err
	}
	head, rest, _ := bytes.Cut(plain, []byte{'\n'})
	answer := &api.Response{Body: rest}
	return answer, json.Unmarshal(head, answer)
}

// Images ranges over what the ledger keeps in the store, all of which
// collection must spare. It stops after an error.
func (l *Ledger) Images(ctx context.Context) iter.Seq2[store.Image, error] {
	return func(yield func(store.Image, error) bool) {
		for b, err := range scan[body](ctx, l, root+"bodies/") {
			if err != nil {
				yield(store.Image{}, err)
				return
			}
			if b.value.Image != nil && !yield(*b.value.Image, nil) {
				return
			}
		}
	}
}
