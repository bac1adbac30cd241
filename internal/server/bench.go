package server

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// benchRoutes are about the host that answers, and are never forwarded.
func (s *server) benchRoutes() {
	route(s, "GET /v1/bench/hardware", access.ReadCluster, "describe-this-hosts-hardware", "Describe this host's hardware", func(context.Context, caller, *struct{}) (baseline.Hardware, error) {
		return bare.Hardware()
	})
	rawRoute(s, raw{
		pattern: "POST /v1/bench/bare", need: access.AdminCluster,
		id: "hold-a-snapshot-for-the-bare-vmm", summary: "Hold a snapshot for the bare VMM",
		details: "The answer begins once the snapshot is taken, and that is kept until the connection closes.", status: http.StatusOK, gives: "text/plain",
	}, func(w http.ResponseWriter, r *http.Request, _ caller) error {
		guest, err := s.bareGuest()
		if err != nil {
			return err
		}
		return s.Bare.Hold(r.Context(), guest, func() {
			w.Header().Set("Content-Type", "text/plain")
			_ = http.NewResponseController(w).Flush() // if the caller has gone, the hold ends
		})
	})
	route(s, "POST /v1/bench/bare/restores", access.AdminCluster, "time-a-restore-by-the-bare-vmm", "Time a restore by the bare VMM", func(ctx context.Context, _ caller, _ *struct{}) (baseline.BareRestore, error) {
		took, err := s.Bare.Time(ctx)
		return baseline.BareRestore{Micros: took.Microseconds()}, err
	})
	type poolID struct {
		ID string `path:"id" doc:"The ID of a template or a checkpoint"`
	}
	route(s, "GET /v1/bench/pools/{id}", access.ReadCluster, "measure-a-pools-memory", "Measure a pool's memory on this host", func(_ context.Context, _ caller, in *poolID) (baseline.WaitingVMs, error) {
		waiting := baseline.WaitingVMs{PrivateBytes: []int64{}}
		for _, pid := range s.Sessions.Pools.PIDs(in.ID) {
			if size, err := bare.PrivateBytes(pid); err == nil { // or else it has just ended
				waiting.PrivateBytes = append(waiting.PrivateBytes, size)
			}
		}
		return waiting, nil
	})
}

// bareGuest is made only of what the host's admin has installed.
func (s *server) bareGuest() (bare.Guest, error) {
	machines := s.Executions.Machines
	driver, ok := machines.Driver.(interface{ Binary() string })
	if !ok {
		return bare.Guest{}, api.Errorf(api.CodeHostNotReady, "the %s driver cannot run bare", s.Info.VMM)
	}
	if err := machines.Admit(vmm.Shape{VCPUs: 1, MemoryMiB: baseline.MemoryMiB}); err != nil {
		return bare.Guest{}, err
	}
	agent, err := s.Executions.BootFiles()
	return bare.Guest{
		VMM: s.Info.VMM, Binary: driver.Binary(), Kernel: s.Executions.Kernel,
		MemoryMiB: baseline.MemoryMiB, Init: agent, Args: baseline.Args,
	}, err
}
