// Package guest is hostd's client for the agent inside each VM, and the
// protocols between them, on TCP through the tap.
//
// A snapshot holds the agent that it was built with, so every hostd must go on
// speaking to every earlier agent: calls, routes and fields are only ever added.
// Each addition is an Ability. hostd then does without it, or fails as Client.Need does.
//
// # Control calls
//
// The calls that a restore or a pause waits for go to ControlPort. A guest that
// has just been restored must fetch, and under emulation translate, all the code
// that it runs, so these use neither HTTP nor JSON. A connection carries one
// Message, whose first field names the call, and then its answer: an error's
// code and detail, or else an empty field and any results, or no fields. After a
// freeze it carries one more, for the thaw.
//
//	handshake   the fields of Handshake; after a boot and each restore
//	freeze      a Capture's ID
//	thaw        the same
//	connect     a port, in two bytes; the connection becomes a tunnel to it
//	freed       answers the media that are worth a search; an older agent's refusal means none
//	free        a Medium, in one byte; answers Free
//	abilities   answers their names, with spaces between
//	vitals      answers Vitals, in one byte
//	rehearse    as handshake, but the workload stays frozen; before a VM waits in a pool
//	echo        the connection becomes a tunnel to a server in the agent, which repeats what it is sent
//	clock       the time, as in a handshake; after a fence
//
// # Routes
//
// All else is JSON over HTTP, on Port.
//
//	PUT    /v1/files?path=&mode=          the file's bytes
//	POST   /v1/sync
//	POST   /v1/probe                      Ready, with a port
//	GET    /v1/activity                   Activity
//	GET    /v1/commands
//	PUT    /v1/commands/{id}              CommandCreate; starts it once
//	DELETE /v1/commands/{id}              kills it, and forgets it
//	GET    /v1/commands/{id}/output?offset=   answers Output, framed
//	POST   /v1/commands/{id}/input        Input, framed
//	POST   /v1/commands/{id}/signal       Signal
//	POST   /v1/commands/{id}/resize       TerminalSize
//	GET    /v1/archive?path=              an archive of a file or a directory
//	PUT    /v1/archive?path=&name=&user=  an archive, to unpack; answers Copy
//	POST   /v1/files/{operation}?call=    a FileCall, as JSON; see Files
//	GET    /v1/usage                      Usage
//	POST   /v1/scan                       ScanCall; answers Scan
//
// Errors are Problems. No struct of package api is on the wire: Client converts.
package guest

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Program is where every guest has cairn-guest.
const Program = "/usr/local/bin/cairn-guest"

// The agent's ports.
const (
	Port        = 15000
	ControlPort = 15002
)

// HeaderCopyBytes comes with an archive, and says how much its files hold.
const HeaderCopyBytes = "Cairn-Copy-Bytes"

// The control calls.
const (
	CallHandshake = "handshake"
	CallFreeze    = "freeze"
	CallThaw      = "thaw"
	CallConnect   = "connect"
	CallAbilities = "abilities"
	CallVitals    = "vitals"
	CallRehearse  = "rehearse"
	CallEcho      = "echo"
	CallClock     = "clock"
)

// Capture pairs a freeze with its thaw. A freeze that hostd gave up on, and
// that arrives after its own thaw, is refused.
type Capture struct{ ID string }

// WorkloadID is the ID of the command that a template's start became.
const WorkloadID = api.WorkloadID

// Activity is what hostd needs to tell whether a guest is idle.
type Activity struct {
	// Commands counts those that are running, apart from the workload.
	Commands int `json:"commands"`
	// CPU is all the processor time that commands and their children have used.
	CPU time.Duration `json:"cpu_ns"`
}
