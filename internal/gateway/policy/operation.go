package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// operation is one thing that a request asks for: an MCP tool, a top-level field
// of GraphQL or an AWS operation. A message that calls no tool has no name.
type operation struct {
	name   string
	effect effect
}

// operations counts how often a request asks for each.
type operations map[operation]int

// maxOperations bounds the different ones in a request. With more it is unreadable.
const maxOperations = 15_000

// effect returns the greatest. A request that names no operation is not known to be a read.
func (asked operations) effect() effect {
	if len(asked) == 0 {
		return writes
	}
	greatest := reads
	for op := range asked {
		greatest = max(greatest, op.effect)
	}
	return greatest
}

// String names the writes or, if there are none, the reads.
func (asked operations) String() string {
	var names []string
	greatest := asked.effect()
	for op := range asked {
		if op.name != "" && op.effect == greatest {
			names = append(names, op.name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// treatOperations treats a request to a path at which some operations have routes
// of their own. It takes the strictest treatment of all that the request asks for.
func (r *Rule) treatOperations(q request, plain match, named map[string]match) Treatment {
	// A valid rule has exactly one such preset.
	p := r.presets[slices.IndexFunc(r.presets, func(p preset) bool { return p.operations != nil })]
	asked, known := p.operations(q)
	if !known {
		return r.treatUnreadable(q, plain, named)
	}
	// routed counts the uses of each route, and others the operations that plain decides.
	routed, others := map[string]int{}, false
	for op, count := range asked {
		if named[op.name].route != nil {
			routed[op.name] += count
		} else if op.effect != reads || plain.is(api.TreatAsDeny) {
			others = true
		}
	}
	if len(routed) == 0 {
		return r.treat(q, plain, true)
	}
	var each []Treatment
	for _, name := range slices.Sorted(maps.Keys(routed)) {
		switch m := named[name]; {
		case m.needsPost:
			return deny("rule %q allows the operation %q only in a POST", r.Name, name)
		case m.is(api.TreatAsDeny):
			return deny("rule %q denies the operation %q", r.Name, name)
		case m.is(api.TreatAsWrite):
			each = append(each, slices.Repeat([]Treatment{m.write()}, min(routed[name], 2))...)
		}
	}
	if others {
		rest := r.treat(q, plain, true)
		if rest.Kind == Denied {
			return rest
		}
		if rest.Kind == Write {
			each = append(each, rest)
		}
	}
	return r.together(each, asked.String())
}

// together returns the treatment of one request that makes each of some writes.
func (r *Rule) together(each []Treatment, name string) Treatment {
	switch {
	case len(each) == 0:
		return Treatment{Kind: Read}
	case len(each) == 1:
		each[0].Operation = name
		return each[0]
	case slices.ContainsFunc(each, func(t Treatment) bool { return len(t.Key) > 0 }):
		return deny("it makes several writes, and rule %q gives one of them a key, so that one needs a request of its own", r.Name)
	}
	// What one route ignores may matter to another's operation.
	return Treatment{Kind: Write, Operation: name, Approve: slices.ContainsFunc(each, func(t Treatment) bool { return t.Approve })}
}

// treatUnreadable treats a request that could be for any operation.
func (r *Rule) treatUnreadable(q request, plain match, named map[string]match) Treatment {
	t := r.treat(q, plain, true)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		switch m := named[name]; {
		case t.Kind == Denied:
		case m.is(api.TreatAsDeny) || len(m.route.key) > 0:
			t = deny("it does not say plainly which operation it is for, and rule %q restricts %q", r.Name, name)
		case m.route.approves():
			t.Kind, t.Approve = Write, true
		case m.is(api.TreatAsWrite) && t.Kind == Read:
			t = Treatment{Kind: Write}
		}
	}
	t.BodyMatters = true
	return t
}
