package ledger

import (
	"testing"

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
