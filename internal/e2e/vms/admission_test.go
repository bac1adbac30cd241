package vms

import (
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestHostRefusesWhatItCannotHold(t *testing.T) {
	h := testhost.StartWith(t, testhost.Small, "--max-memory-mib", "300", "--max-vcpus", "1")
	template, wide := h.Small(t), testhost.Small.Spec
	wide.VCPUs = 2
	_, err := h.Build(t.Context(), "wide", wide)
	refused(t, err, api.CodeNoCapacity, "2 vCPUs", "--max-vcpus")

	start := func() error {
		s, err := h.Client.Sessions.Create(t.Context(), api.SessionCreate{TemplateID: template.ID})
		if err == nil {
			_, err = h.Client.WaitSession(t.Context(), s.ID)
		}
		return err
	}
	first := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	results := make(chan error)
	for range 3 {
		go func() { results <- start() }()
	}
	for range 3 {
		if err := <-results; err != nil {
			refused(t, err, api.CodeNoCapacity, "128 MiB", "256 of the 300 MiB", "--max-memory-mib")
		}
	}
	equal(t, "VMMs", len(h.VMMs()), 2)

	// The next hostd counts the VMs that it adopts.
	h.Stop(syscall.SIGKILL)
	h.Flags = []string{"--max-vms", "2"}
	h.Restart(t)
	refused(t, start(), api.CodeNoCapacity, "2 of the 2 VMs", "--max-vms")
	h.Restore(t, first, h.Checkpoint(t, first)) // which needs no more room
	h.Desire(t, first, api.DesiredSuspended)
	if err := start(); err != nil {
		t.Errorf("with one suspended: %v", err)
	}
	_, err = h.Client.Sessions.Update(t.Context(), first.ID, api.SessionUpdate{DesiredState: new(api.DesiredActive)})
	refused(t, err, api.CodeNoCapacity, "--max-vms")
	equal(t, "the session that could not wake", testhost.Must(h.Client.Sessions.Get(t.Context(), first.ID))(t).State, api.SessionSuspended)
}
