// Package session is the cairn_session and cairn_fork resources, which differ
// only in what they start from, and the data sources that read both.
package session

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

const (
	kindSession = "session"
	kindFork    = "fork"
)

// healthLost marks a live fork that was lost. It keeps its name until it is deleted, so it has to stay in state.
const healthLost api.Health = "lost"

type model struct {
	api.SessionCreate
	Health api.Health `json:"health"`
}

func newResource(kind, description string, attributes map[string]schema.Attribute) resource.Resource {
	return base.New(base.Kind[model]{
		Name:        kind,
		Description: description,
		Attributes:  withCommon(attributes),
		RunsGuests:  true,
		Validate:    func(m model) error { return validate(kind, m) },
		Plan:        plan,
		Create:      create,
		Read:        func(ctx context.Context, op *base.Op[model]) error { return read(ctx, op, kind) },
		Update:      update,
		Delete: func(ctx context.Context, op *base.Op[model]) error {
			return base.Remove(ctx, op.Client.Sessions, op.ID, op.Prior.OnDestroy)
		},
	})
}

func validate(kind string, m model) error {
	if kind == kindFork && m.CheckpointID == "" {
		var v api.Validator
		v.Addf("checkpoint_id", "is required")
		m.CheckpointID = "any" // so that the rest is judged as a fork's
		v.Nest("", m.Validate())
		return v.Err()
	}
	return m.Validate()
}

func plan(ctx context.Context, p *base.Planning[model]) {
	warnOfOpening(p)
	if p.Prior.Health == healthLost {
		p.Set(ctx, path.Root("health"), types.StringUnknown())
		p.ReplaceIfChanged("health")
	}
	if p.Prior.Health == api.HealthExpired {
		// It can be neither resumed nor suspended.
		p.Set(ctx, path.Root("desired_state"), types.StringValue(string(p.Prior.DesiredState)))
		if p.Changed("ttl") {
			p.Diagnostics.AddAttributeWarning(path.Root("ttl"), "Session has expired", fmt.Sprintf(
				"%q has already expired, and a new ttl does not bring it back. To start it afresh, use -replace.", p.Prior.Name))
		}
	}
	if p.Prior.Health == api.HealthCrashed && (p.Plan.DesiredState == api.DesiredActive || p.Changed("desired_state")) {
		p.Set(ctx, path.Root("health"), types.StringUnknown())
		p.Diagnostics.AddAttributeWarning(path.Root("health"), "Session has crashed", fmt.Sprintf(
			"%q has lost its memory. Making it active boots it again from its disk or, if its host was lost, carries on from its last checkpoint. "+
				"To choose a checkpoint, roll it back first.", p.Prior.Name))
	}
}

// warnOfOpening is for a change that a plan shows only as an argument that goes away. OpenTofu,
// and Terraform before 1.14, make that change by themselves when they generate configuration.
func warnOfOpening(p *base.Planning[model]) {
	closed := p.Prior.CheckpointID != "" && p.Prior.PolicyID != nil && *p.Prior.PolicyID == ""
	if closed && !p.Configured("policy_id") {
		p.Diagnostics.AddAttributeWarning(path.Root("policy_id"), "This plan opens a fork's egress", fmt.Sprintf(
			`Fork %q reaches nothing now. With no policy_id, it takes its source's latest policy. To keep it closed, set policy_id = "".`, p.Prior.Name))
	}
}

func create(ctx context.Context, op *base.Op[model]) error {
	wanted := op.Plan.SessionCreate
	if wanted.CheckpointID == "" && wanted.Writes == api.WritesDirect {
		wanted.Writes = "" // which a hostd of 0.1.0 also takes
	}
	if wanted.Recovery == api.RecoveryManual {
		wanted.Recovery = "" // likewise
	}
	session, err := op.Client.Sessions.Create(base.Linger(ctx), wanted)
	if err != nil {
		return err
	}
	save(op, session)
	session, err = op.Client.WaitSession(ctx, session.ID)
	if session != nil {
		save(op, session)
		if session.State == api.SessionFailed {
			op.Forget()
		}
	}
	return err
}

func read(ctx context.Context, op *base.Op[model], kind string) error {
	session, err := op.Client.Sessions.Get(ctx, op.ID)
	if err != nil {
		return err
	}
	failed := session.State == api.SessionFailed
	if failed && session.Durability != api.DurabilityLost || !session.DeletedAt.IsZero() {
		return base.ErrGone
	}
	if failed {
		session.Health = healthLost
		op.Diagnostics.AddWarning(fmt.Sprintf("Fork %q was lost", session.Name),
			"It ended before the store had its capture, which may be lost too. Give it another checkpoint_id, or remove it from the configuration. Either frees its name.")
	}
	actual := kindSession
	if session.CheckpointID != "" {
		actual = kindFork
	}
	if op.Importing && actual != kind {
		return fmt.Errorf("%q is a %s: import it as a cairn_%s", session.Name, actual, actual)
	}
	// Unlike an idle session, this one was stopped against its owner's wish.
	if session.State == api.SessionSuspended && session.DesiredState == api.DesiredActive {
		session.DesiredState = api.DesiredSuspended
		if session.Error != nil {
			op.Diagnostics.AddWarning(fmt.Sprintf("Session %q could not resume", session.Name), session.Error.Detail)
		}
	}
	save(op, session)
	// The values never change, and a token that can only read may not see them.
	if op.Importing && len(session.EnvNames) > 0 {
		return op.SaveResult(op.Client.SessionEnv(ctx, session.ID))
	}
	return nil
}

func update(ctx context.Context, op *base.Op[model]) error {
	change := api.SessionUpdate{
		MetaUpdate:  op.MetaUpdate(op.Plan.Naming),
		OnDestroy:   base.IfChanged(op, "on_destroy", op.Plan.OnDestroy),
		IdleTimeout: base.IfChanged(op, "idle_timeout", op.Plan.IdleTimeout),
		TTL:         base.IfChanged(op, "ttl", op.Plan.TTL),
		Writes:      base.IfChanged(op, "writes", op.Plan.Writes),
	}
	change.CheckpointEvery = base.IfChanged(op, "checkpoint_every", op.Plan.CheckpointEvery)
	change.Recovery = base.IfChanged(op, "recovery", op.Plan.Recovery)
	if op.Changed("desired_state") || op.Changed("health") {
		change.DesiredState = &op.Plan.DesiredState
	}
	if op.Changed("policy_id") {
		switch {
		case op.Plan.PolicyID != nil:
			change.PolicyID = op.Plan.PolicyID
		case op.Plan.CheckpointID != "":
			change.InheritPolicy = true
		default:
			change.PolicyID = new("")
		}
	}
	session, err := op.Client.Sessions.Update(ctx, op.ID, change)
	if err == nil {
		save(op, session)
	}
	return err
}

// save writes a fork's policy_id as it would be configured: null if it is
// inherited, and "" if there is none by choice. Likewise, a promoted session is still staged.
func save(op *base.Op[model], session *api.Session) {
	session.Writes = cmp.Or(session.Writes, api.WritesDirect)
	if session.Promoted {
		session.Writes = api.WritesStaged
	}
	op.Save(session)
	if session.CheckpointID == "" {
		return
	}
	var own struct {
		PolicyID *string `json:"policy_id"`
	}
	if !session.PolicyInherited {
		own.PolicyID = &session.PolicyID
	}
	op.Save(&own)
}
