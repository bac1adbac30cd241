package ledger

import (
	"context"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// expireTwice is enough to notice that a family is unused, and then to remove it.
func (r *rig) expireTwice() {
	check(r.expire(r.ctx))
	check(r.expire(r.ctx))
}

func TestAForkThatHasNeverRunKeepsItsAncestorsActions(t *testing.T) {
	for name, keep := range map[string]func(*rig, catalog.Marks){
		"by its session": func(r *rig, from catalog.Marks) {
			must(r.c.Sessions.Create(r.ctx, &catalog.Session{
				Marks: from,
				Meta:  r.c.Sessions.NewMeta(project, api.Naming{}), FamilyID: "fork", State: api.SessionSuspended,
			}, catalog.Request{}))
		},
		"by its checkpoint": func(r *rig, from catalog.Marks) {
			must(r.c.Checkpoints.Create(r.ctx, &catalog.Checkpoint{
				Marks: from,
				Meta:  r.c.Checkpoints.NewMeta(project, api.Naming{}), FamilyID: "fork",
			}, catalog.Request{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			source := r.start("source", nil)
			must(source.Do(r.ctx, requestFor("pay", ""), ending(api.ActionDone))) // its answer is not seen
			from := must(source.Marks(r.ctx))
			keep(r, from)
			r.remove(source)
			r.expireTwice()

			r.equal("actions kept", len(must(r.List(r.ctx, project, Filter{}, "")).Items), 1)
			fork := r.start("fork", from)
			r.equal("replayed", r.write(fork, requestFor("pay", ""), api.ActionDone).Replayed, true)
		})
	}
}

func TestMarksDoNotOutlastTheirSession(t *testing.T) {
	r := newRig(t)
	live, purged := r.start("live", nil), r.start("purged", nil)
	check(r.c.Sessions.Delete(r.ctx, project, purged.session.ID, nil))
	check(r.expire(r.ctx))

	left := must(r.c.Etcd.Get(r.ctx, marksKey(""), clientv3.WithPrefix())).Kvs
	r.equal("marks left", len(left), 1)
	r.equal("whose", string(left[0].Key), marksKey(live.session.ID))
}

// fullKV refuses what a full etcd does: any transaction with a put.
type fullKV struct{ clientv3.KV }

func (kv fullKV) Txn(ctx context.Context) clientv3.Txn { return &fullTxn{Txn: kv.KV.Txn(ctx)} }

type fullTxn struct {
	clientv3.Txn
	puts bool
}

func (t *fullTxn) If(when ...clientv3.Cmp) clientv3.Txn { t.Txn.If(when...); return t }
func (t *fullTxn) Else(ops ...clientv3.Op) clientv3.Txn { t.Txn.Else(ops...); return t }

func (t *fullTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.puts = slices.ContainsFunc(ops, clientv3.Op.IsPut)
	t.Txn.Then(ops...)
	return t
}

func (t *fullTxn) Commit() (*clientv3.TxnResponse, error) {
	if t.puts {
		return nil, rpctypes.ErrNoSpace
	}
	return t.Txn.Commit()
}

// withFullEtcd returns another host's ledger, which can only read and delete.
func (r *rig) withFullEtcd() *Ledger {
	client, cfg := clientv3.NewCtxClient(r.ctx), r.cfg
	client.KV = fullKV{r.c.Etcd.KV}
	cfg.Catalog = catalog.New(client)
	return New(cfg)
}

func (r *rig) keysUnder(prefix string) int64 {
	return must(r.c.Etcd.Get(r.ctx, root+prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())).Count
}

func TestRetentionMakesRoomInAFullEtcd(t *testing.T) {
	r := newRig(t)
	first, expired := r.start("a", nil), r.start("b", nil)
	r.write(expired, requestFor("pay", ""), api.ActionDone)
	r.remove(expired)
	check(r.expire(r.ctx))
	// This family comes first, and noting that it is unused takes a put.
	check(r.c.Sessions.Delete(r.ctx, project, first.session.ID, nil))

	r.equal("the refusal is reported", r.withFullEtcd().expire(r.ctx) != nil, true)
	r.equal("actions left", r.keysUnder("actions/"), int64(0))
	r.equal("marks left", r.keysUnder("marks/"), int64(0))
}
