package console

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/preview"
)

func (v *visit) action() error {
	a, err := v.api.Action(v.ctx, v.r.PathValue("action"))
	if err != nil {
		return err
	}
	view := v.viewAction(*a, wholeBytes)
	view.Names = v.namesInAction(a)
	return v.show(page{Name: "action", Section: "inbox", Title: "Action", Live: true, Data: view})
}

func (v *visit) resolve() error {
	happened, err := strconv.ParseBool(v.field("happened"))
	if err != nil {
		return api.Errorf(api.CodeInvalid, "the form does not say whether the action happened")
	}
	resolve := api.ActionResolve{Happened: happened, Reason: v.field("reason")}
	if body := v.field("answer"); body != "" || v.field("status") != "" {
		// A browser sends each line's end as CRLF, whatever was typed.
		resolve.Response = &api.Response{Status: 200, Body: []byte(preview.Lines([]byte(body)))}
		if json.Valid(resolve.Response.Body) {
			resolve.Response.Header = map[string][]string{"Content-Type": {"application/json"}}
		}
	}
	if status := v.field("status"); status != "" {
		resolve.Response.Status, err = strconv.Atoi(status)
		if err != nil {
			return api.Errorf(api.CodeInvalid, "%.20q is not a status, such as 200", status)
		}
	}
	_, err = v.api.ResolveAction(v.ctx, v.r.PathValue("action"), resolve)
	return v.goBack("resolved", err)
}

func (v *visit) waive() error {
	_, err := v.api.Waive(v.ctx, v.r.PathValue("session"), api.WaiverCreate{ActionID: v.field("action"), Reason: v.field("reason")})
	return v.goBack("waived", err)
}

func (v *visit) proposal() error {
	p, err := v.api.Proposal(v.ctx, v.r.PathValue("proposal"))
	if err != nil {
		return err
	}
	view := proposalView{Proposal: *p, Own: true, Names: v.sessionNames(p.SessionID)}
	if v.CanWrite() {
		write, err := v.api.ProposedWrite(v.ctx, p.ID)
		if err != nil {
			return err
		}
		view.Write = preview.Proposed(*write, wholeBytes)
	}
	return v.show(page{Name: "proposal", Section: "inbox", Title: "Proposal", Live: p.BodyBytes <= fetchedBytes, Data: view})
}

func (v *visit) proposalBody() error {
	id := v.r.PathValue("proposal")
	write, err := v.api.ProposedWrite(v.ctx, id)
	if err != nil {
		return err
	}
	return v.download(id+".bin", bytes.NewReader(write.Body), int64(len(write.Body)))
}

func (v *visit) approve() error {
	p, err := v.api.Approve(v.ctx, v.r.PathValue("proposal"))
	if err == nil && (p.State != api.ProposalSent || p.Status >= 400) {
		return v.goTo(home+"proposals/"+p.ID, "") // which says what the service made of it
	}
	return v.goBack("approved", err)
}

func (v *visit) reject() error {
	_, err := v.api.Reject(v.ctx, v.r.PathValue("proposal"), api.ProposalReject{Reason: v.field("reason")})
	return v.goBack("rejected", err)
}
