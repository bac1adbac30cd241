package ledger

import (
	"bytes"
	"context"
	"encoding/json"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	// bodyAnswer is a line of JSON with the status and headers, then the body.
	bodyAnswer = "answer"
	// bodyRequest is a Request's Resend.
	bodyRequest = "request"
	// bodyContent is a Request's Content, as keepContent packs it. It is never in the store by itself.
	bodyContent = "content"
	// bodyLookup is a Request's Lookup. It is never in the store.
	bodyLookup = "lookup"

	maxInlineBytes = 8 << 10
)

// body is sealed under the cluster key, with its action's ID and its own name
// as the context. It is either here or in the store.
type body struct {
	Sealed []byte       `json:"sealed,omitempty"`
	Image  *store.Image `json:"image,omitempty"`
}

type answerHead struct {
	Status int                 `json:"status"`
	Header map[string][]string `json:"header,omitempty"`
}

// putInline returns the operation that keeps a body in etcd.
func (l *Ledger) putInline(r *record, name string, plain []byte) clientv3.Op {
	return put(r.ref().bodyKey(name), body{Sealed: l.cfg.Key.Seal(r.ID+"/"+name, plain)})
}

// putBody stores a large body at once, and returns the operation that records it.
// The body is safe from collection until release, which is for after the commit.
func (l *Ledger) putBody(ctx context.Context, r *record, name string, plain []byte) (op clientv3.Op, release func(), err error) {
	return l.putSealed(ctx, r.ref().bodyKey(name), r.ID+"/"+name, plain)
}

// putSealed is putBody for any key. owner is the context of the seal.
func (l *Ledger) putSealed(ctx context.Context, key, owner string, plain []byte) (op clientv3.Op, release func(), err error) {
	sealed := l.cfg.Key.Seal(owner, plain)
	if len(plain) <= maxInlineBytes {
		return put(key, body{Sealed: sealed}), func() {}, nil
	}
	if release, err = l.cfg.Catalog.Pin(ctx, l.cfg.HostID); err != nil {
		return op, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timing.Patience)
	defer cancel()
	image, err := l.cfg.Store.Put(ctx, bytes.NewReader(sealed))
	if err != nil {
		release()
		return op, nil, api.Errorf(api.CodeUnavailable, "store the body %s: %v", owner, err)
	}
	return put(key, body{Image: &image}), release, nil
}

func (l *Ledger) getBody(ctx context.Context, q *query, r *record, name string) ([]byte, error) {
	b, err := l.findBody(ctx, q, r, name)
	if err != nil {
		return nil, err
	}
	if b.Image != nil && q.Room != nil {
		if err := q.Room(b.Image.Size); err != nil {
			return nil, err
		}
	}
	return l.openBody(ctx, b, r.ID+"/"+name)
}

func (l *Ledger) openBody(ctx context.Context, b body, owner string) (_ []byte, err error) {
	if b.Image != nil {
		ctx, cancel := context.WithTimeout(ctx, l.cfg.Timing.Patience)
		defer cancel()
		if b.Sealed, err = l.cfg.Store.ReadAll(ctx, *b.Image); err != nil {
			return nil, err
		}
	}
	return l.cfg.Key.Open(owner, b.Sealed)
}

// findBody looks in etcd, and then in the archive.
func (l *Ledger) findBody(ctx context.Context, q *query, r *record, name string) (b body, _ error) {
	kvs, err := l.read(ctx, r.ref().bodyKey(name), r.ref().key())
	if err != nil {
		return b, err
	}
	if kvs[0] != nil {
		err = decode(kvs[0], &b)
		return b, err
	}
	latest, err := parseRecord(kvs[1])
	if err != nil {
		return b, err
	}
	// An operator's correction may have taken back the answer that the archive has.
	if name == bodyRequest || name == bodyLookup || name == bodyAnswer && latest != nil && !latest.Answered {
		return b, noBody(r, name)
	}
	b.Sealed, err = l.archivedBody(ctx, q, r, name)
	return b, err
}

func noBody(r *record, name string) error {
	return api.Errorf(api.CodeNotFound, "the ledger no longer has the %s of action %s", name, r.ID)
}

func (l *Ledger) putAnswer(ctx context.Context, r *record, answer *api.Response) (op clientv3.Op, release func(), err error) {
	plain, err := encodeAnswer(answer)
	if err != nil {
		return op, nil, err
	}
	return l.putBody(ctx, r, bodyAnswer, plain)
}

func encodeAnswer(answer *api.Response) ([]byte, error) {
	head, err := json.Marshal(answerHead{Status: answer.Status, Header: answer.Header})
	return append(append(head, '\n'), answer.Body...), err
}

func (l *Ledger) getAnswer(ctx context.Context, q *query, r *record) (*api.Response, error) {
	plain, err := l.getBody(ctx, q, r, bodyAnswer)
	if err != nil {
		return nil, err
	}
	line, rest, _ := bytes.Cut(plain, []byte{'\n'})
	var head answerHead
	err = json.Unmarshal(line, &head)
	return &api.Response{Status: head.Status, Header: head.Header, Body: rest}, err
}

// Bodies is the records through which the ledger keeps data in the store.
var Bodies = catalog.Holder{Prefix: root + "bodies/", Roots: func(kv *mvccpb.KeyValue) ([]catalog.Root, error) {
	var b body
	if err := decode(kv, &b); err != nil || b.Image == nil {
		return nil, err
	}
	return []catalog.Root{{Owner: "the ledger's record " + string(kv.Key), Image: *b.Image}}, nil
}}
