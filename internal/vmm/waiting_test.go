package vmm

import "testing"

func TestWaitingMachinesGiveWayUnlessClaimed(t *testing.T) {
	h, shape, gaveWay := &Host{Limits: Limits{MemoryMiB: 384}}, Shape{MemoryMiB: 128}, 0
	machine := func(id string) *Machine { return &Machine{host: h, id: id} }
	wait := func(id string) error { return machine(id).reserve(Spec{Shape: shape, GiveWay: func() { gaveWay++ }}) }
	check(t, wait("a"), wait("b"), wait("c"))
	if wait("d") == nil || h.RoomToWait(shape, 9) != 0 || h.Load().VMs != 0 {
		t.Fatalf("three that wait must fill the host for a fourth, and for no session: %+v", h.Load())
	}
	if !machine("a").Claim() {
		t.Fatal("a waiting machine could not be claimed")
	}
	for want, id := range []string{"first", "second"} {
		check(t, h.reserve(id, shape))
		if gaveWay != want+1 {
			t.Errorf("%d gave way for the %s session", gaveWay, id)
		}
	}
	if machine("b").Claim() || machine("c").Claim() || h.reserve("third", shape) == nil {
		t.Errorf("the host went past its limit: %+v", h.Load())
	}
}
