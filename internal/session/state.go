package session

import (
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// An Event is something that happens to a session.
type Event string

// The table says what each of these means.
const (
	Create          Event = "create"
	CreateSuspended Event = "create-suspended"
	Start           Event = "start"
	Serve           Event = "serve"
	BeginSuspend    Event = "begin-suspend"
	Suspend         Event = "suspend"
	Pause           Event = "pause"
	RunOn           Event = "run-on"
	Rest            Event = "rest"
	Crash           Event = "crash"
	Fail            Event = "fail"
	Expire          Event = "expire"
)

const (
	unborn     api.SessionState = ""
	starting                    = api.SessionStarting
	running                     = api.SessionRunning
	suspending                  = api.SessionSuspending
	suspended                   = api.SessionSuspended
	idle                        = api.SessionIdle
	crashed                     = api.SessionCrashed
	failed                      = api.SessionFailed
	expired                     = api.SessionExpired
)

type states = []api.SessionState

type change struct {
	event Event
	from  states
	to    api.SessionState
	// when is for the architecture guide.
	when string
}

// table is every change of state that may happen. Apply refuses all others.
var table = []change{
	{Create, states{unborn}, starting, "It is created or forked"},
	{CreateSuspended, states{unborn}, suspended, "The same, with no VM wanted yet"},
	{Start, states{starting, running, suspended, idle, crashed}, starting, "It is resumed, woken, moved or rolled back"},
	{Serve, states{starting}, running, "Its VM is ready, and its gateway opens"},
	{BeginSuspend, states{running}, suspending, "A suspend or an idle pause begins"},
	{Suspend, states{suspending}, suspended, "The suspend's snapshot is stored"},
	{Pause, states{suspending}, idle, "The idle pause's snapshot is stored"},
	{RunOn, states{suspending}, running, "Either fails, or is cut short"},
	{Rest, states{starting, running, suspended, idle, crashed}, suspended, "A start fails, or it is suspended or rolled back with no VM to follow"},
	{Crash, states{starting, running, suspending, suspended, idle, crashed}, crashed, "Its VM or its host is lost, or it is left with a disk and no memory"},
	{Fail, states{starting, suspended, crashed}, failed, "Its first start fails, or it is a live fork that is lost"},
	{Expire, states{starting, running, suspending, suspended, idle, crashed}, expired, "Its time to live ends"},
}

// Apply gives s the state that event leads to, with the health that goes with it.
// If the event cannot happen in the state that s has, Apply fails and changes nothing.
func Apply(s *catalog.Session, event Event) error {
	at := slices.IndexFunc(table, func(c change) bool { return c.event == event && slices.Contains(c.from, s.State) })
	if at < 0 {
		return api.Errorf(api.CodeWrongState, "session %q is %s, which does not allow the change %q", s.Name, s.State, event)
	}
	s.State = table[at].to
	s.Health = health(s.State)
	if !s.Alive() && s.AwaitsStore() {
		s.Durability = api.DurabilityLost
	}
	if !HasVM(s.State) {
		s.Troubles, s.RecoveryTrouble = nil, nil
	}
	if s.State == suspended || !s.Alive() {
		s.CallOffRecovery()
	}
	return nil
}

// HasVM reports whether a session in this state has a VM that has served.
func HasVM(state api.SessionState) bool { return state == running || state == suspending }

func health(state api.SessionState) api.Health {
	switch state {
	case crashed:
		return api.HealthCrashed
	case expired:
		return api.HealthExpired
	}
	return api.HealthOK
}
