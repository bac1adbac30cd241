package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

func (a *app) session() *cobra.Command {
	sessions := func() client.Collection[api.Session, api.SessionCreate, api.SessionUpdate] { return a.client.Sessions }
	return group("session", "Create and manage sessions, forks included",
		a.sessionCreate(), a.sessionList(), showCommand(a, "session", sessions), a.sessionUpdate(),
		a.sessionState("suspend", "Save a session to the store, and stop its VM", api.DesiredSuspended),
		a.sessionState("resume", "Carry on with a suspended session, or recover a crashed one", api.DesiredActive),
		deleteCommand(a, "session", sessions, "Its last checkpoint stays in the trash for 7 days", a.sessionOutcome))
}

// startFlags are those that sessions and forks share.
type startFlags struct {
	policy, host     string
	writes           api.Writes
	labels, metadata []string
	env              []string
	limits           api.Limits
	protection       api.Protection
	deadline         deadlineFlags
}

type deadlineFlags struct {
	in   api.Duration
	then api.OnDeadline
}

func (f *deadlineFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(&f.in), "deadline-in", "", "set its deadline this `DURATION` from now, such as 10m")
	cmd.Flags().StringVar((*string)(&f.then), "on-deadline", "", "the `ACTION` at its deadline: delete (the default), suspend, or pause until its next use")
}

func registerLimits(cmd *cobra.Command, limits *api.Limits) {
	cmd.Flags().StringVar((*string)(&limits.IdleTimeout), "idle-timeout", "", "pause it after this `DURATION` with nothing to do, such as 5m; its next use wakes it")
	cmd.Flags().StringVar((*string)(&limits.TTL), "ttl", "", "end it this `DURATION` after its creation, such as 12h or 7d")
	cmd.Flags().StringVar((*string)(&limits.OnDestroy), "on-destroy", "", "the `MODE` of its deletion or expiry: trash, which keeps a last checkpoint, or purge")
}

func registerProtection(cmd *cobra.Command, p *api.Protection) {
	cmd.Flags().StringVar((*string)(&p.CheckpointEvery), "checkpoint-every", "", "take a recovery point after each `DURATION` in which it has worked, such as 30s")
	cmd.Flags().StringVar((*string)(&p.Recovery), "recovery", "", "the `MODE` of its recovery once its VM or host is lost: manual (the default) or automatic")
}

func (f *startFlags) register(cmd *cobra.Command, policyDefault string) {
	cmd.Flags().StringVar(&f.policy, "policy", "", "the `POLICY` that says what it may reach (default "+policyDefault+")")
	cmd.Flags().StringArrayVar(&f.labels, "label", nil, "a label, as `KEY=VALUE` (repeatable)")
	cmd.Flags().StringArrayVar(&f.metadata, "metadata", nil, "an entry for /run/cairn/identity.json, as `KEY=VALUE` (repeatable)")
	cmd.Flags().StringVar(&f.host, "host", "", "the `HOST` to start it on (default the best with room)")
	cmd.Flags().StringArrayVarP(&f.env, "env", "e", nil, "a variable for every command, as `NAME=VALUE`, or NAME to pass on your own (repeatable)")
	cmd.Flags().StringVar((*string)(&f.writes), "writes", "", "the `MODE` of its writes: direct, or staged until it is promoted (default direct, or as a fork's source)")
	registerLimits(cmd, &f.limits)
	registerProtection(cmd, &f.protection)
	f.deadline.register(cmd)
}

func (f *startFlags) apply(cmd *cobra.Command, create *api.SessionCreate) error {
	var errs [5]error
	create.PolicyID, create.HostID, create.Writes = ifSet(cmd, "policy", f.policy), f.host, f.writes
	create.Labels, errs[0] = pairs("label", f.labels)
	create.GuestMetadata, errs[1] = pairs("metadata", f.metadata)
	create.Limits, errs[2] = f.limits, f.limits.Validate()
	create.Env, errs[3] = environment(f.env)
	create.Protection, errs[4] = f.protection, f.protection.Validate()
	create.DeadlineIn, create.OnDeadline = f.deadline.in, f.deadline.then
	return errors.Join(errs[:]...)
}

func (a *app) sessionCreate() *cobra.Command {
	var create api.SessionCreate
	var flags startFlags
	cmd := &cobra.Command{
		Use:     "create NAME --template TEMPLATE [--policy POLICY]",
		Short:   "Start a session from a template",
		Example: "  cairn session create agent --template base --policy payments --label team=billing",
	}
	cmd.Flags().StringVar(&create.TemplateID, "template", "", "the `TEMPLATE` to start from (required)")
	cmd.Flags().StringVar(&create.LedgerID, "ledger", "", "the `LEDGER` that records its actions (default the project's)")
	cmd.Flags().BoolVar(&create.FromDisk, "from-disk", false, "boot the template's disk, as for one that no host can restore")
	flags.register(cmd, "nothing")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		if create.TemplateID == "" {
			return usageError(cmd, "--template is required: `cairn template list` shows the choices")
		}
		create.Name = args[0]
		if err := errors.Join(api.ValidateName(create.Name), flags.apply(cmd, &create)); err != nil {
			return err
		}
		session, err := a.client.Sessions.Create(ctx, create)
		if err != nil {
			return err
		}
		if session, err = a.client.WaitSession(ctx, session.ID); err != nil {
			return err
		}
		return a.reportSession(session)
	})
}

func (a *app) reportSession(s *api.Session) error {
	return a.report(s, "Session %s (%s) is %s.", s.Name, s.ID, s.State)
}

func (a *app) sessionList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [--state WORD] [--label KEY=VALUE]",
		Aliases: []string{"ls"},
		Short:   "List sessions, by name",
		Example: "  cairn session list --state running --label team=billing\n  cairn session list --template base --since 2h --limit 10",
	}
	flags := newListFlags(cmd)
	flags.addState("starting, running, suspending, suspended, idle, expired, crashed")
	flags.addDescent()
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		sessions, err := findAll(ctx, flags, a.client.Sessions.Find, byName)
		if err != nil {
			return err
		}
		defer a.hintAtHolds(sessions)
		return a.sessionTable(ctx).print(a, sessions)
	})
}

func (a *app) sessionTable(ctx context.Context) table[api.Session] {
	template, checkpoint, policy := namer(ctx, a.client.Templates), namer(ctx, a.client.Checkpoints), namer(ctx, a.client.Policies)
	return table[api.Session]{
		headings: []string{"NAME", "ID", "STATE", "TEMPLATE", "FORK OF", "POLICY", "CREATED"},
		row: func(s api.Session) []string {
			return []string{s.Name, s.ID, sessionState(s), template(s.TemplateID), checkpoint(s.CheckpointID), policy(s.PolicyID), when(s.CreatedAt)}
		},
	}
}

func (a *app) sessionUpdate() *cobra.Command {
	var name, policy, writes string
	var labels, unlabel []string
	var limits api.Limits
	var protection api.Protection
	var deadline deadlineFlags
	var update api.SessionUpdate
	cmd := &cobra.Command{
		Use:   "update SESSION [--name NAME] [--policy POLICY] [--label KEY=VALUE]",
		Short: "Rename a session, or change its policy, limits or labels",
		Example: `  cairn session update agent --policy read-only
  cairn session update agent --policy ''          # no egress at all
  cairn session update agent --idle-timeout 5m --ttl ''      # '' removes a limit
  cairn session update agent --checkpoint-every '' --recovery manual      # turns both off`,
	}
	cmd.Flags().StringVar(&name, "name", "", "a new `NAME`")
	cmd.Flags().StringVar(&policy, "policy", "", "a new `POLICY`, or '' for no egress")
	cmd.Flags().BoolVar(&update.InheritPolicy, "inherit-policy", false, "return a fork to its source's latest policy")
	cmd.Flags().StringArrayVar(&labels, "label", nil, "a label to add or change, as `KEY=VALUE` (repeatable)")
	cmd.Flags().StringArrayVar(&unlabel, "remove-label", nil, "the `KEY` of a label to remove (repeatable)")
	cmd.Flags().StringVar(&writes, "writes", "", "the `MODE` of its writes: direct, or staged until it is promoted")
	registerLimits(cmd, &limits)
	registerProtection(cmd, &protection)
	deadline.register(cmd)
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		update.Name, update.PolicyID = ifSet(cmd, "name", name), ifSet(cmd, "policy", policy)
		update.IdleTimeout, update.TTL = ifSet(cmd, "idle-timeout", limits.IdleTimeout), ifSet(cmd, "ttl", limits.TTL)
		update.OnDestroy = ifSet(cmd, "on-destroy", limits.OnDestroy)
		update.DeadlineIn, update.OnDeadline = ifSet(cmd, "deadline-in", deadline.in), ifSet(cmd, "on-deadline", deadline.then)
		update.CheckpointEvery, update.Recovery = ifSet(cmd, "checkpoint-every", protection.CheckpointEvery), ifSet(cmd, "recovery", protection.Recovery)
		update.Writes = ifSet(cmd, "writes", api.Writes(writes))
		relabelling := len(labels)+len(unlabel) > 0
		if update == (api.SessionUpdate{}) && !relabelling {
			return usageError(cmd, "nothing to change")
		}
		added, err := pairs("label", labels)
		if err != nil {
			return err
		}
		session, err := a.client.Sessions.Get(ctx, args[0])
		if err != nil {
			return err
		}
		if relabelling {
			update.Labels = new(relabel(session.Labels, added, unlabel))
		}
		// By ID, so that a retry after a rename still finds it.
		if session, err = a.client.Sessions.Update(ctx, session.ID, update); err != nil {
			return err
		}
		return a.report(session, "Updated session %s (%s).", session.Name, session.ID)
	})
}

// relabel never returns nil, which in an update would mean no change.
func relabel(current, add map[string]string, remove []string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, current)
	maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(remove, key) })
	maps.Copy(labels, add)
	return labels
}

func (a *app) sessionState(verb, short string, desired api.DesiredState) *cobra.Command {
	update := api.SessionUpdate{DesiredState: &desired}
	cmd := &cobra.Command{Use: verb + " SESSION", Short: short}
	if desired == api.DesiredActive {
		cmd.Use += " [--reboot]"
		cmd.Flags().BoolVar(&update.Reboot, "reboot", false, "stop its VM by force and boot it from its disk, losing its memory")
	}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		session, err := a.client.Sessions.Update(ctx, args[0], update)
		if err != nil {
			return err
		}
		return a.reportSession(session)
	})
}
