// Package baseline is what `cairn bench` and hostd agree on in order to compare
// a fork with the bare VMM: the guest that both run, and the routes' JSON.
package baseline

import (
	"bytes"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
)

// The guest, whose only program is cairn-guest's own HTTP server.
const (
	MemoryMiB = 1024
	// Args make cairn-guest that server, holding 256 MiB of data from Seed.
	Args    = Command + " 256 1"
	Command = "bench-app"
	Seed    = 1
	Port    = 8080
	// RecordPath answers with the first RecordBytes of the data.
	RecordPath  = "/record"
	RecordBytes = 4096
)

// CheckRecord fails unless got is the answer of a guest that has this seed.
func CheckRecord(got []byte, seed uint64) error {
	want := make([]byte, RecordBytes)
	pattern.Fill(want, seed)
	if !bytes.Equal(got, want) {
		return fmt.Errorf("the guest gave a wrong answer: %.40q", got)
	}
	return nil
}

// Hardware is the machine that a hostd runs on.
type Hardware struct {
	Processor string `json:"processor"`
	Cores     int    `json:"cores"`
	MemoryMiB int64  `json:"memory_mib"`
	Kernel    string `json:"kernel"`
	// Emulated is true if the machine's own processor is.
	Emulated bool `json:"emulated"`
}

func (h Hardware) String() string {
	return fmt.Sprintf("%s, %d cores, %d GiB, Linux %s", h.Processor, h.Cores, (h.MemoryMiB+512)>>10, h.Kernel)
}

// BareRestore is the time from starting the bare VMM until its guest has answered.
type BareRestore struct {
	Micros int64 `json:"us"`
}

// WaitingVMs are those of one pool on one host.
type WaitingVMs struct {
	// PrivateBytes has, for each, the memory that only its VMM maps.
	PrivateBytes []int64 `json:"private_bytes"`
}
