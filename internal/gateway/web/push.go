package web

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gitpush"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	// maxPushRefs bounds an action's record. A push of more refs counts as a push of all.
	maxPushRefs = 32
	// emptyPush is git's probe, which the policy knows only if its length is declared.
	emptyPush = "0000"
)

// describePush adds to x.write what is known of a git push, if it is one.
func (x *Exchange) describePush(subject fingerprint.Request, ignore []api.Selector) *api.Refusal {
	repo, isPush := strings.CutSuffix(x.req.URL.Path, gitpush.Path)
	if !isPush || !x.rule.Uses("git") {
		return nil
	}
	w, repo := &x.write, strings.TrimSuffix(repo, ".git")
	push := gitpush.Parse(io.LimitReader(subject.Body.Open(), gate.MaxRequestBytes))
	switch {
	case push == nil && subject.Body.Large():
		return gate.Refuse(api.RefusedTooLarge, "This push was not sent, because its refs cannot be read from its first %d MiB: push fewer refs at a time.", gate.MaxRequestBytes>>20)
	case push == nil && string(subject.Body.Plain()) == emptyPush:
		return nil
	case push != nil:
		w.push, w.Operation = push, "push "+strings.Join(push.Refs(), " ")
		// Git does not pack the same commits the same way twice.
		subject.Body = fingerprint.ParseBody(nil, push.Intent())
		w.Gist = subject.Sum(ignore)
	}
	w.Targets, w.HeldBy = pushTargets(repo, push)
	if !x.rule.HoldsRefs {
		w.HeldBy = nil
	}
	return nil
}

// pushTargets returns what a push changes, and which missed changes should hold it.
//
// An update that builds on the ref's current commit loses nothing, so it is held
// only by a push that has already replaced that commit. Any other update is held
// by every missed push to its ref. push is nil if it could not be read, and upstream
// may then find any ref in it.
func pushTargets(repo string, push *gitpush.Push) (targets, heldBy []string) {
	someRef, everyRef := repo, repo+" *"
	if push == nil || len(push.Updates) > maxPushRefs {
		return []string{someRef, everyRef}, []string{someRef}
	}
	targets, heldBy = []string{someRef}, []string{everyRef}
	for _, u := range push.Updates {
		ref := repo + " " + u.Ref
		refAtOld := ref + " " + u.Old
		targets = append(targets, ref, refAtOld)
		if u.FastForward {
			heldBy = append(heldBy, refAtOld)
		} else {
			heldBy = append(heldBy, ref)
		}
	}
	return targets, heldBy
}

// judgePush reads the server's report on each ref.
func judgePush(push *gitpush.Push, o *ledger.Outcome) {
	if !push.WantsReport() || mediaType(o.Response.Header) != gitpush.ReportType {
		return
	}
	rejections, err := push.Rejections(o.Response.Body)
	if err != nil {
		o.State, o.Detail = api.ActionInDoubt, "upstream's report on the push cannot be read: "+err.Error()
		return
	}
	if len(rejections) > 0 {
		o.Detail = "upstream rejected " + strings.Join(rejections, ", ")
	}
	if len(rejections) == len(push.Updates) {
		o.State = api.ActionVoid
	}
}

// renderWrite is Render for a write that has been read. Git shows the body of no
// HTTP error, so a push is refused in the report that git does show.
func (x *Exchange) renderWrite(refusal *api.Refusal) *api.Response {
	resp, push := x.Render(refusal), x.write.push
	if push == nil || !push.WantsReport() {
		return resp
	}
	reason := string(refusal.Code) + ": " + refusal.Message
	if refusal.Code == api.RefusedHeld && x.write.AllowDivergence && !slices.ContainsFunc(refusal.Actions, inDoubtAction) {
		reason += " Or pull it, and push without force."
	}
	resp.Status, resp.Body = http.StatusOK, push.Reject(reason)
	resp.Header["Content-Type"] = []string{gitpush.ReportType}
	return resp
}

func inDoubtAction(a api.Action) bool { return a.State == api.ActionInDoubt }
