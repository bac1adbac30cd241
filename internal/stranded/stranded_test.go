package stranded

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

func host(name, cpu string, kept ...string) api.Host {
	return api.Host{ID: name, Name: name, VMM: "firecracker", VMMVersion: "1.16.1", KeptVersions: kept, CPU: "GenuineIntel " + cpu, CPUFeatures: "avx2", Kernel: "6.1", MemoryMiB: 1024}
}

func takenOn(h api.Host, version string) need {
	p := snapshot.HostOf(h).Platform
	p.Version = version
	return need{p.WithGuest(p.Guest), 256, true}
}

func TestWhatAChangeStrands(t *testing.T) {
	a, twin, unlike := host("a", "85", "1.15.1"), host("twin", "85", "1.15.1"), host("unlike", "106")
	a.CPUTemplate, unlike.CPUTemplate = "T2", "T2"
	old, current, foreign := takenOn(a, "1.15.1"), takenOn(a, "1.16.1"), takenOn(unlike, "1.16.1")
	drop := api.UpgradeCheck{Drop: []string{"1.15.1"}}
	for name, test := range map[string]struct {
		need    need
		check   api.UpgradeCheck
		others  []api.Host
		reason  string
		already bool
	}{
		"nothing changes":             {need: old},
		"a new version":               {need: current, check: api.UpgradeCheck{VMM: "firecracker", VMMVersion: "1.17.0"}},
		"a new version, and no old":   {need: current, check: api.UpgradeCheck{VMM: "firecracker", VMMVersion: "1.17.0", Drop: []string{"1.16.1"}}, reason: "runs firecracker 1.17.0, 1.15.1"},
		"a drop":                      {need: old, check: drop, reason: "taken by firecracker 1.15.1"},
		"a drop that a twin covers":   {need: old, check: drop, others: []api.Host{twin}},
		"a drop that no other covers": {need: old, check: drop, others: []api.Host{unlike}, reason: `on host "a"`},
		"a version that was lost":     {need: takenOn(a, "1.14.0"), reason: "1.14.0", already: true},
		"that version given back":     {need: takenOn(a, "1.14.0"), check: api.UpgradeCheck{Keep: []string{"1.14.0"}}},
		"another VMM":                 {need: old, check: api.UpgradeCheck{VMM: "qemu", VMMVersion: "7.2.0"}, reason: "runs qemu 7.2.0"},
		"only a disk, on another VMM": {need: need{old.platform, 256, false}, check: api.UpgradeCheck{VMM: "qemu", VMMVersion: "7.2.0"}},
		"an older kernel":             {need: current, check: api.UpgradeCheck{Kernel: "5.10"}, reason: "Linux 6.1"},
		"no template, for its own":    {need: current, check: api.UpgradeCheck{CPU: &api.UpgradeCPU{}}},
		"no template, for another's":  {need: foreign, check: api.UpgradeCheck{CPU: &api.UpgradeCPU{}}, reason: "CPU template T2"},
		"too large":                   {need: need{current.platform, 2048, true}, reason: "2048 MiB", already: true},
	} {
		got := test.need.judge(append([]api.Host{a}, test.others...), append([]api.Host{changed(a, test.check, true)}, test.others...))
		if (got.reason == "") != (test.reason == "") || !strings.Contains(got.reason, test.reason) || got.already != test.already || (got.fix == "") != (test.reason == "") {
			t.Errorf("%s: got %+v, want %q", name, got, test.reason)
		}
	}
	if got := old.judge([]api.Host{unlike, a}, []api.Host{unlike}); !strings.Contains(got.reason, `like "a"`) || got.already {
		t.Errorf("without its only host: got %+v", got)
	}
}

func TestHostOfTheFirstReleaseIsNotCountedOnToKeepItsVersion(t *testing.T) {
	released := host("released", "85")
	released.CPUFeatures, released.Kernel = "", ""
	after := changed(released, api.UpgradeCheck{VMM: "firecracker", VMMVersion: "1.17.0"}, false)
	if got := takenOn(released, "1.16.1").judge([]api.Host{released}, []api.Host{after}); !strings.Contains(got.fix, "--keep-firecracker") || got.already {
		t.Errorf("got %+v", got)
	}
}

func TestManyCheckpointsAreJudgedAndReportedByPlatform(t *testing.T) {
	a := host("a", "85", "1.13.0", "1.15.1")
	tally := newTally([]api.Host{a}, []api.Host{changed(a, api.UpgradeCheck{Drop: []string{"1.15.1"}}, true)}, 3)
	for _, version := range []string{"1.15.1", "1.16.1"} {
		n := takenOn(a, version)
		for range 50_000 {
			tally.add(api.StrandedObject{Kind: kindCheckpoint}, n)
		}
	}
	report, half := tally.report(), api.Holders{Checkpoints: 50_000}
	if len(tally.verdicts) != 2 || len(report.Stranded) != 1 || report.Stranded[0].Count != half || len(report.Stranded[0].Objects) != 3 {
		t.Errorf("%d verdicts gave %+v", len(tally.verdicts), report.Stranded)
	}
	if v := report.Versions; len(v) != 3 || v[0].NeededBy != (api.Holders{}) || v[1].NeededBy != half || v[2].NeededBy != half {
		t.Errorf("the versions are %+v", v)
	}
}
