package qemu

import (
	"strings"
	"testing"
)

func TestEachReleaseIsConfinedInWordsThatItKnows(t *testing.T) {
	for version, want := range map[string]string{
		"6.2.0":  "-chroot . -runas 5000:5000",
		"8.0.4":  "-chroot . -runas 5000:5000",
		"8.2.2":  "-run-with chroot=. -runas 5000:5000",
		"10.0.0": "-run-with chroot=. -run-with user=5000:5000",
	} {
		if got := strings.Join(confinement(version, 5000), " "); !strings.HasSuffix(got, want) {
			t.Errorf("QEMU %s gets %q, want %q", version, got, want)
		}
	}
}
