// Package guest is hostd's client for the agent inside each VM, and the
// protocol between them: JSON over HTTP, on TCP through the tap.
//
// A snapshot holds the agent that it was built with, so every hostd must go on
// speaking to every earlier agent: routes and fields are only ever added.
//
//	POST   /v1/handshake                  Handshake; after a boot and each restore
//	POST   /v1/freeze, /v1/thaw           Capture
//	PUT    /v1/files?path=&mode=          the file's bytes
//	POST   /v1/sync
//	POST   /v1/probe                      api.Ready, with a port
//	GET    /v1/activity                   Activity
//	GET    /v1/commands
//	PUT    /v1/commands/{id}              api.CommandCreate; starts it once
//	DELETE /v1/commands/{id}              kills it, and forgets it
//	GET    /v1/commands/{id}/output?offset=   answers api.Output, framed
//	POST   /v1/commands/{id}/input        api.Input, framed
//	POST   /v1/commands/{id}/signal       api.Signal
//	POST   /v1/commands/{id}/resize       api.TerminalSize
//	GET    /v1/archive?path=              an archive of a file or a directory
//	PUT    /v1/archive?path=&name=&user=  an archive, to unpack; answers api.Copy
//	GET    /v1/ports/{port}               becomes a tunnel to that port
//
// Errors are api.Problems.
package guest

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Program is where every guest has cairn-guest.
const Program = "/usr/local/bin/cairn-guest"

// Port is where the agent listens.
const Port = 15000

// Handshake makes a copy of a guest into an individual, and then thaws it.
type Handshake struct {
	Time     time.Time    `json:"time"`
	Entropy  []byte       `json:"entropy"`
	Identity api.Identity `json:"identity"`
	// CACert is set after a boot, for the guest's trust store.
	CACert string `json:"ca_cert,omitempty"`
}

// Capture pairs a freeze with its thaw. A freeze that hostd gave up on, and
// that arrives after its own thaw, is refused.
type Capture struct {
	ID string `json:"id"`
}

// WorkloadID is the ID of the command that a template's start became.
const WorkloadID = api.WorkloadID

// Activity is what hostd needs to tell whether a guest is idle.
type Activity struct {
	// Commands counts those that are running, apart from the workload.
	Commands int `json:"commands"`
	// CPU is all the processor time that commands and their children have used.
	CPU time.Duration `json:"cpu_ns"`
}
