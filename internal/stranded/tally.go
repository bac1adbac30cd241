package stranded

import (
	"cmp"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	kindCheckpoint = "checkpoint"
	kindTemplate   = "template"
	kindSession    = "session"
)

// A tally judges each need once, however many objects have it.
type tally struct {
	before, after []api.Host
	list          int
	unreadable    int

	verdicts map[need]verdict
	groups   map[groupKey]*api.Stranded
	ordered  []*api.Stranded
	versions map[version]*api.Holders
}

type version struct{ vmm, number string }

type groupKey struct {
	version
	cpu, template string
	verdict
}

func newTally(before, after []api.Host, list int) *tally {
	t := &tally{before: before, after: after, list: list, verdicts: map[need]verdict{}, groups: map[groupKey]*api.Stranded{}, versions: map[version]*api.Holders{}}
	for _, host := range before {
		for _, number := range append([]string{host.VMMVersion}, host.KeptVersions...) {
			t.versions[version{host.VMM, number}] = new(api.Holders)
		}
	}
	return t
}

func (t *tally) add(o api.StrandedObject, n need) {
	p := n.platform
	taker := version{p.VMM, p.Version}
	if n.live {
		if t.versions[taker] == nil {
			t.versions[taker] = new(api.Holders)
		}
		count(t.versions[taker], o.Kind)
	}
	v, judged := t.verdicts[n]
	if !judged {
		v = n.judge(t.before, t.after)
		t.verdicts[n] = v
	}
	if v == (verdict{}) {
		return
	}
	key := groupKey{taker, p.CPU, p.Guest.Template, v}
	group := t.groups[key]
	if group == nil {
		group = &api.Stranded{
			VMM: p.VMM, VMMVersion: p.Version, CPU: p.CPU, CPUTemplate: p.Guest.Template,
			Already: v.already, Reason: v.reason, Fix: v.fix, Objects: []api.StrandedObject{},
		}
		t.groups[key], t.ordered = group, append(t.ordered, group)
	}
	count(&group.Count, o.Kind)
	if len(group.Objects) < t.list {
		group.Objects = append(group.Objects, o)
	}
}

func count(h *api.Holders, kind string) {
	switch kind {
	case kindCheckpoint:
		h.Checkpoints++
	case kindTemplate:
		h.Templates++
	case kindSession:
		h.Sessions++
	}
}

func (t *tally) report() api.UpgradeReport {
	r := api.UpgradeReport{Hosts: append([]api.Host{}, t.after...), Stranded: []api.Stranded{}, Versions: []api.VersionUse{}, Unreadable: t.unreadable}
	for _, group := range t.ordered {
		r.Stranded = append(r.Stranded, *group)
	}
	for v, holders := range t.versions {
		r.Versions = append(r.Versions, api.VersionUse{VMM: v.vmm, VMMVersion: v.number, NeededBy: *holders})
	}
	slices.SortFunc(r.Versions, func(a, b api.VersionUse) int {
		return cmp.Or(cmp.Compare(a.VMM, b.VMM), cmp.Compare(a.VMMVersion, b.VMMVersion))
	})
	return r
}
