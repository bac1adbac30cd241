package gateway_test

import (
	"maps"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

type protocol string

const (
	overHTTP   protocol = "http"
	overSMTP   protocol = "smtp"
	overTunnel protocol = "tunnel"
)

var protocols = []protocol{overHTTP, overSMTP, overTunnel}

func (p protocol) event(kind string) string { return string(p) + " " + kind }

// fate is what goes wrong with an attempt.
type fate int

const (
	fateServed fate = iota
	// Upstream acts, and hangs up.
	fateHungUp
	// The agent closes its connection before the answer.
	fateAbandoned
	// A checkpoint is taken before the answer.
	fateCaptured

	// A statement with one of the rest is simply served.

	// Upstream acts, and answers with an error.
	fateDoubted
	// Upstream does not act, and says so.
	fateDeclined
	// The agent closes its connection with most of the answer unread.
	fateUnread
)

// fates has each as often as it is to come. The rest are fateServed.
var fates = [24]fate{fateHungUp, fateAbandoned, fateAbandoned, fateCaptured, fateCaptured, fateDoubted, fateDeclined, fateUnread, fateServed}

// attempt is one request, email or statement, with what the model knew when it was made.
type attempt struct {
	via    protocol
	intent string
	// lane is empty for a write under a declared key, which needs no memory.
	lane string
	knew memory
	// stale is true if the execution had already been replaced.
	stale bool
	// again marks a deliberate repeat. Upstream turns those down, so that each intent has one effect.
	again bool
	fate  fate
	// during runs at upstream, between the effect and the answer.
	during func()
	// barred is set once it has been made sure that it will never take effect.
	barred bool
	// contest is set for a staged write, which also has a guest.
	contest *contest

	// The rest are for a statement.
	guest *guest
	// since is how many effects its lane had had before its connection was made.
	since int
	// last has the server hang up after its answer.
	last bool
	// action is set when it runs, to the ID of the action that covers it.
	action string
}

func (a *attempt) declined() bool { return a.via != overTunnel && (a.again || a.fate == fateDeclined) }

func protocolOf(action api.Action) protocol {
	switch action.Method {
	case api.MethodConnect:
		return overTunnel
	case api.MethodMail:
		return overSMTP
	}
	return overHTTP
}

// intentOf returns what an action stands for. That of a tunnel stands for
// any number of statements, and goes by its ID.
func intentOf(action api.Action) string {
	switch action.Method {
	case api.MethodConnect:
		return action.ID
	case api.MethodMail:
		return strings.TrimSuffix(strings.TrimPrefix(action.Operation, "to "), mailDomain)
	}
	return action.Operation
}

// memory is the set of intents whose effects an agent knows of, or has had waived.
// It rewinds with the agent, and is never changed in place.
type memory map[string]bool

// doubtOver comes before an intent whose outcome the agent was told is unknown.
const doubtOver = "doubt over "

// haveRead comes before the ID of an action whose answer the agent read to its end.
const haveRead = "read "

func (m memory) with(intents ...string) memory {
	next := maps.Clone(m)
	if next == nil {
		next = memory{}
	}
	for _, intent := range intents {
		next[intent] = true
	}
	return next
}
