package ledger

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
)

func TestOnlyDoubtsHoldsAndPeoplesWordsWriteEvents(t *testing.T) {
	r := newRig(t)
	sibling, e := r.start("fam", nil), r.start("fam", nil)
	log, ann := events.Log{Catalog: r.c}, catalog.WithActor(r.ctx, "user:ann")
	began := must(log.Latest(r.ctx, events.Query{Project: project})).Cursor
	secret := func(body, key string) Request {
		req := requestFor("hunter2"+body, key)
		req.Path, req.Operation = "/bot-hunter2", "hunter2"
		return req
	}

	r.write(sibling, secret("a", ""), api.ActionDone)
	for range 3 {
		r.equal("its write", r.outcome(e, secret("b", "")), "unseen_actions")
	}
	must(r.Waive(ann, &e.session, "user:ann", api.WaiverCreate{All: true, Reason: "hunter2"}))
	id := r.write(sibling, secret("c", "hunter2"), api.ActionInDoubt).Action.ID
	for range 2 {
		must(r.Resolve(ann, project, id, "user:ann", api.ActionResolve{Happened: true, Reason: "hunter2"}))
		must(r.Release(ann, project, id, "user:ann"))
	}

	page := must(log.Latest(r.ctx, events.Query{Project: project, Since: began}))
	var got []string
	for _, event := range page.Items {
		got = append(got, event.Type+" "+event.Actor)
	}
	r.equal("events", strings.Join(got, ", "), "session.held guest:"+e.session.ID+", session.waived user:ann, action.in_doubt guest:"+sibling.session.ID+
		", action.resolved user:ann, action.released user:ann")
	r.equal("any of the request in them", strings.Contains(string(must(json.Marshal(page))), "hunter2"), false)
}
