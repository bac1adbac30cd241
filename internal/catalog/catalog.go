// Package catalog keeps Cairn's objects in etcd.
//
// Every value but an index entry's is JSON of the form {"format": 1, "data": …}. See staged.go for an exception.
// The keys are:
//
//	/cairn/cluster                        the cluster's ID, and its key's
//	/cairn/restoring                      present while a backup is being restored
//	/cairn/objects/KIND/PROJECT/ID        an object's record
//	/cairn/names/KIND/PROJECT/NAME        the ID that holds a name
//	/cairn/uses/ID/USER-ID                USER-ID needs ID, so ID cannot be deleted
//	/cairn/index/…                        the lists that a record is in: see index.go
//	/cairn/objects-indexed/1              the revision up to which the index is whole
//	/cairn/requests/PROJECT/HASH          what an Idempotency-Key created
//	/cairn/events/…                       events: see package events
//	/cairn/pins/HOST/ID                   an operation that collection must wait for
//	/cairn/hosts/…                        hosts, and which of them are up
//	/cairn/pools/…                        what hosts watch to keep their pools: see pools.go
//	/cairn/jobs/…                         the elections for jobs
//	/cairn/collect/lock/…                 who is collecting the store, or waiting to
//	/cairn/values/…                       small unnamed records, through Load and Save
//
// A record, its name, its uses, its index entries, its event and its Idempotency-Key
// change in one transaction. Other packages keep their own keys under /cairn/.
//
// A record holds no struct of package api, so the HTTP contract can change while
// the stored bytes do not. Its View method gives what the API shows, and a field
// that both have is explained there. The two share only strings, such as states.
package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	format = 1
	// callTimeout turns an etcd that is down into an error, not a hang.
	callTimeout = 30 * time.Second
)

// Catalog is safe for concurrent use. Its errors are api.Problems.
type Catalog struct {
	Etcd *clientv3.Client

	Templates   *Table[Template, *Template]
	Sessions    *Table[Session, *Session]
	Checkpoints *Table[Checkpoint, *Checkpoint]
	Policies    *Table[Policy, *Policy]
	Secrets     *Table[Secret, *Secret]
	Ledgers     *Table[Ledger, *Ledger]
	Tokens      *Table[Token, *Token]
	Drills      *Table[Drill, *Drill]
	Webhooks    *Table[Webhook, *Webhook]

	hub       *hub
	admitting sync.Mutex
	meter     meter
}

// New returns the catalog kept in etcd.
func New(etcd *clientv3.Client) *Catalog {
	h := &hub{etcd: etcd, watches: map[string]*keyWatch{}}
	return &Catalog{
		hub:         h,
		Etcd:        etcd,
		Templates:   newTable[Template](h, kindTemplate),
		Sessions:    newTable[Session](h, kindSession),
		Checkpoints: newTable[Checkpoint](h, kindCheckpoint),
		Policies:    newTable[Policy](h, kindPolicy),
		Secrets:     newTable[Secret](h, kindSecret),
		Ledgers:     newTable[Ledger](h, kindLedger),
		Tokens:      newTable[Token](h, kindToken),
		Drills:      newTable[Drill](h, kindDrill),
		Webhooks:    newTable[Webhook](h, kindWebhook),
	}
}

type envelope struct {
	Format int             `json:"format"`
	Data   json.RawMessage `json:"data"`
}

var envelopeHead = fmt.Sprintf(`{"format":%d,"data":`, format)

// Encode gives value the envelope that everything in etcd has.
func Encode(value any) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return envelopeHead + string(data) + "}", nil
}

// Decode reads the value found at key, and refuses a format it does not know.
func Decode(key, raw []byte, into any) error {
	// Opening the envelope as JSON takes two more passes over the value.
	data, begins := bytes.CutPrefix(raw, []byte(envelopeHead))
	data, ends := bytes.CutSuffix(data, []byte("}"))
	if begins && ends && json.Unmarshal(data, into) == nil {
		return nil
	}
	var e envelope
	if err := json.Unmarshal(raw, &e); err != nil {
		return api.Errorf(api.CodeDamaged, "the record %s is damaged: %v", key, err)
	}
	if e.Format < 1 {
		return api.Errorf(api.CodeDamaged, "the record %s is damaged: it has no format", key)
	}
	if e.Format != format && !e.isStagedSession(key) && !e.isAutomaticSession(key) && !e.isUnstored(key) {
		return api.Errorf(api.CodeIncompatible, "the record %s has format %d, and this Cairn reads %d: upgrade hostd", key, e.Format, format)
	}
	if err := json.Unmarshal(e.Data, into); err != nil {
		return api.Errorf(api.CodeDamaged, "the record %s is damaged: %v", key, err)
	}
	return nil
}

func get(ctx context.Context, etcd *clientv3.Client, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := etcd.Get(ctx, key, opts...)
	return resp, unavailable(err)
}

// load decodes the value at key and returns its revision, or 0 if there is none.
func load(ctx context.Context, etcd *clientv3.Client, key string, into any) (int64, error) {
	resp, err := get(ctx, etcd, key)
	if err != nil || len(resp.Kvs) == 0 {
		return 0, err
	}
	return resp.Kvs[0].ModRevision, Decode(resp.Kvs[0].Key, resp.Kvs[0].Value, into)
}

// Txn runs one transaction on keys that another package keeps. After an error
// it may or may not have committed.
func (c *Catalog) Txn(ctx context.Context, when []clientv3.Cmp, then ...clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, _, err := commitMakingRoom(ctx, c.Etcd, when, then, nil)
	return resp, unavailable(err)
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return full()
	}
	return api.Errorf(api.CodeUnavailable, "etcd: %v", err)
}
