package ledger

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func saying(body string) Request {
	req := requestFor(body, "")
	req.Content = &Content{Request: api.RecordedRequest{Body: []byte(body), BodyBytes: int64(len(body))}}
	return req
}

// noise does not compress.
func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

func (r *rig) said(id string) string {
	if req := must(r.Content(r.ctx, project, id)).Request; req != nil {
		return string(req.Body)
	}
	return "nothing"
}

func TestTheLargestRequestIsKeptSealedInTheClaimsOwnCommit(t *testing.T) {
	r := newRig(t) // which has no store
	e, body := r.start("fam", nil), noise(2*api.MaxRecordedRequestBytes)
	revision := func() int64 { return must(r.c.Etcd.Get(r.ctx, "/")).Header.Revision }
	before := revision()
	id := must(e.Do(r.ctx, saying(body), ending(api.ActionDone))).Action.ID
	r.equal("commits", revision()-before, int64(2))

	shown := must(r.Content(r.ctx, project, id))
	r.equal("its start is kept", string(shown.Request.Body) == body[:api.MaxRecordedRequestBytes], true)
	r.equal("partial", shown.Request.Partial, true)
	r.equal("its size", shown.Request.BodyBytes, int64(len(body)))
	r.equal("its answer", shown.Response.Status, 200)
	r.equal("charged", e.view.used.Etcd > api.MaxRecordedRequestBytes, true)
	r.equal("in another project", api.HasCode(second(r.Content(r.ctx, "other", id)), api.CodeNotFound), true)
	r.equal("in the clear", bytes.Contains(must(r.findBody(r.ctx, &query{}, must(r.find(r.ctx, project, id)), bodyContent)).Sealed, []byte(body[:32])), false)
}

func TestALongQueryAndHeadersLeaveRoomForTheBody(t *testing.T) {
	long := strings.Repeat("x", 1000)
	cut := cutRequest(api.RecordedRequest{Query: long, Header: map[string][]string{"A": {long}, "B": {"short"}}, Body: []byte(long)}, 400)
	if requestBytes(cut) != 400 || len(cut.Body) < 200 || len(cut.Header) != 1 || cut.Header["B"] == nil || !cut.Partial {
		t.Errorf("got %+v", cut)
	}
}

func TestRequestsMoveToTheArchiveAndExpireWithTheirActions(t *testing.T) {
	r := newArchiveRig(t)
	e, want := r.start("fam", nil), map[string]string{}
	for i, state := range []api.ActionState{api.ActionDone, api.ActionVoid, api.ActionDone} {
		want[r.write(e, saying(fmt.Sprint("request ", i)), state).Action.ID] = fmt.Sprint("request ", i)
		want[r.write(e, payment(i), state).Action.ID] = "nothing"
	}
	wantAll := func() {
		for id, body := range want {
			r.equal("the request of "+id, r.said(id), body)
		}
	}
	wantAll()
	r.archive()
	r.equal("bodies in etcd", r.keysUnder("bodies/"), int64(0))
	wantAll()
	r.equal("a replay", r.write(r.start("fam", nil), saying("request 2"), api.ActionDone).Replayed, true)

	late := r.start("late", nil)
	r.write(late, saying("not archived"), api.ActionDone)
	r.remove(late)
	r.expireTwice()
	r.equal("bodies once their family has expired", r.keysUnder("bodies/"), int64(0))
}

func TestARequestOutlastsADoubtAndItsCorrection(t *testing.T) {
	r := newArchiveRig(t)
	id := r.write(r.start("fam", nil), saying("pay"), api.ActionInDoubt).Action.ID
	r.equal("in doubt", r.said(id), "pay")
	must(r.Resolve(r.ctx, project, id, "me", api.ActionResolve{}))
	r.archive()
	reinstated := must(r.Resolve(r.ctx, project, id, "me", api.ActionResolve{Happened: true, Correct: true}))
	r.equal("a new action", reinstated.Corrects, id)
	r.equal("the old one's", r.said(id), "pay")
	r.equal("the new one's", r.said(reinstated.ID), "pay")
}

func TestRequestsGiveWayBeforeTheyUseUpTheQuota(t *testing.T) {
	const quota, size = 256 << 10, 10 << 10
	r := newArchiveRig(t)
	r.cfg.Quota, r.archiver.Most = Usage{Etcd: quota}, maxSegmentActions
	e := r.start("fam", nil)
	kept := func() int { return len(r.said(r.write(e, saying(noise(size)), api.ActionDone).Action.ID)) }
	var sizes []int
	// Kept in full, these would take twice the quota.
	for range 40 {
		if n := kept(); len(sizes) == 0 || n != sizes[len(sizes)-1] {
			sizes = append(sizes, n)
		}
	}
	r.equal("what was kept", fmt.Sprint(sizes), fmt.Sprint([]int{size, briefContentBytes, len("nothing")}))
	taken := 0
	for _, kv := range must(r.c.Etcd.Get(r.ctx, root+"bodies/", clientv3.WithPrefix())).Kvs {
		if strings.HasSuffix(string(kv.Key), bodyContent) {
			taken += len(kv.Value)
		}
	}
	r.equal(fmt.Sprint("they took ", taken), taken < quota/briefContentShare, true)
	r.archive()
	r.equal("kept after archiving", kept(), size)
	e.l.SpareEtcd(true)
	r.equal("kept while etcd is half full", kept(), len("nothing"))
	e.l.SpareEtcd(false)
	r.archive() // those two have used the share in which requests are kept whole
	r.equal("kept once it has room", kept(), size)
}
