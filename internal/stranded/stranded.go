// Package stranded finds the snapshots that no host could restore, now or after an upgrade. It changes nothing.
package stranded

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/firecracker"
)

// Checker checks from one host's point of view.
type Checker struct {
	HostID   string
	Catalog  *catalog.Catalog
	Cluster  *cluster.Cluster
	Machines *vmm.Host
}

// Check reads every template, checkpoint and session once. A host that is down
// or drained counts, since it can come back. One that was declared dead does not.
func (c Checker) Check(ctx context.Context, check api.UpgradeCheck) (api.UpgradeReport, error) {
	if err := check.Validate(); err != nil {
		return api.UpgradeReport{}, err
	}
	before, after, err := c.hosts(ctx, check)
	if err != nil {
		return api.UpgradeReport{}, err
	}
	t := newTally(before, after, check.List)
	unreadable := func(string, error) { t.unreadable++ }
	for template, err := range c.Catalog.Templates.Readable(ctx, "", unreadable) {
		if err != nil {
			return api.UpgradeReport{}, err
		}
		if template.Snapshot != nil && template.DeletedAt.IsZero() {
			t.add(object(kindTemplate, template.Meta, ""), needOf(*template.Snapshot))
		}
	}
	// Sessions come before checkpoints, so that one which leaves a checkpoint meanwhile is not missed.
	for s, err := range c.Catalog.Sessions.Readable(ctx, "", unreadable) {
		if err != nil {
			return api.UpgradeReport{}, err
		}
		if s.Alive() && s.DeletedAt.IsZero() {
			t.add(object(kindSession, s.Meta, string(s.State)), c.needOfSession(s, before))
		}
	}
	for checkpoint, err := range c.Catalog.Checkpoints.Readable(ctx, "", unreadable) {
		if err != nil {
			return api.UpgradeReport{}, err
		}
		state := ""
		if !checkpoint.DeletedAt.IsZero() {
			state = "trash"
		}
		if checkpoint.InStore() || checkpoint.Durability == api.DurabilityPending {
			t.add(object(kindCheckpoint, checkpoint.Meta, state), needOf(checkpoint.Snapshot))
		}
	}
	return t.report(), nil
}

// hosts puts this host first.
func (c Checker) hosts(ctx context.Context, check api.UpgradeCheck) (before, after []api.Host, _ error) {
	all, err := c.Cluster.Hosts(ctx)
	if err != nil {
		return nil, nil, err
	}
	gone := map[string]bool{}
	for _, ref := range check.WithoutHosts {
		host, err := c.Cluster.Find(ctx, ref)
		if err != nil {
			return nil, nil, err
		}
		gone[host.ID] = true
	}
	for _, host := range all {
		if host.ID == c.HostID {
			before = slices.Insert(before, 0, host)
		} else if host.State != api.HostDead {
			before = append(before, host)
		}
	}
	for _, host := range before {
		if gone[host.ID] {
			continue
		}
		if asked := host.ID == c.HostID; asked || check.AllHosts {
			host = changed(host, check, asked)
		}
		if host.VMM == firecracker.Name && slices.Contains(check.Drop, host.VMMVersion) && (host.ID == c.HostID || check.AllHosts) {
			return nil, nil, api.Errorf(api.CodeInvalid, "host %q cannot drop Firecracker %s, which would boot its guests: name another with --firecracker", host.Name, host.VMMVersion)
		}
		after = append(after, host)
	}
	return before, after, nil
}

func needOf(s snapshot.Snapshot) need { return need{s.Platform, s.MemoryMiB(), s.Live()} }

// needOfSession is, for one with a VM, what its next capture will need.
func (c Checker) needOfSession(s *catalog.Session, hosts []api.Host) need {
	n := needOf(s.Snapshot)
	host := slices.IndexFunc(hosts, func(h api.Host) bool { return h.ID == s.HostID })
	if host < 0 || s.State != api.SessionRunning && s.State != api.SessionSuspending {
		return n
	}
	if s.HostID == c.HostID {
		if platform, err := c.Machines.PlatformOf(s.ExecutionID); err == nil {
			return need{platform, n.memoryMiB, true}
		}
	}
	platform := snapshot.HostOf(hosts[host]).Platform
	if n.live {
		platform.Version, platform.Guest = n.platform.Version, n.platform.Guest
	}
	return need{platform.WithGuest(platform.Guest), n.memoryMiB, true}
}

func object(kind string, meta catalog.Meta, state string) api.StrandedObject {
	return api.StrandedObject{Kind: kind, Project: meta.Project, ID: meta.ID, Name: meta.Name, State: state}
}
