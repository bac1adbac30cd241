package snapshot

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/apitest"
)

const avx2, avx512f = 1 << 5, 1 << 16

// under gives a host a CPU template, under which its guests see some bits of leaf 7.
func under(p Platform, template string, bits uint64) Platform {
	p.Guest = GuestCPU{Template: template, Registers: Registers{"7.0.ebx": bits, AddressBits: 46}.String(), TSCKHz: 2_500_000, ScalesTSC: true}
	return p
}

func with(p Platform, change func(*Platform)) Platform {
	change(&p)
	return p
}

func TestWhichHostsRestoreASnapshot(t *testing.T) {
	older := Platform{VMM: "firecracker", Version: "1.16.1", CPU: "GenuineIntel family 6 model 85", Features: "avx2", Kernel: "6.1"}
	newer := with(older, func(p *Platform) { p.CPU, p.Features = "GenuineIntel family 6 model 106", "avx2 avx512f" })
	stepping := with(older, func(p *Platform) { p.Features = "avx2 avx512f" })
	amd := with(older, func(p *Platform) { p.CPU = "AuthenticAMD family 25 model 1" })
	released := Platform{VMM: older.VMM, Version: older.Version, CPU: older.CPU}
	version := func(number string) Platform { return with(older, func(p *Platform) { p.Version = number }) }
	emulated := func(number string) Platform { return Platform{VMM: "qemu", Version: number, CPU: older.CPU} }
	olderT2, newerT2 := under(older, "T2", avx2), under(newer, "T2", avx2)
	counter := func(kHz int, scales bool) Platform {
		return with(olderT2, func(p *Platform) { p.Guest.TSCKHz, p.Guest.ScalesTSC = kHz, scales })
	}
	for name, test := range map[string]struct {
		taken, host Platform
		refusal     string
	}{
		"a kept version":                      {version("1.15.1"), older, ""},
		"a patch of a kept version":           {version("1.15.0"), older, "this host runs firecracker 1.16.1, 1.15.1"},
		"a kept version, on another CPU":      {version("1.15.1"), newer, "on the CPU"},
		"another VMM of that version":         {emulated("1.16.1"), older, "taken by qemu"},
		"a patch of QEMU":                     {emulated("7.2.1"), emulated("7.2.19"), ""},
		"another series of QEMU":              {emulated("7.20.1"), emulated("7.2.19"), "taken by qemu 7.20.1"},
		"no template, on another model":       {older, newerT2, "on the CPU"},
		"no template, where one has been set": {older, olderT2, ""},
		"a template that has been unset":      {olderT2, older, ""},
		"a template that has been changed":    {olderT2, under(older, "C3", 0), ""},
		"one template, to an older model":     {newerT2, olderT2, ""},
		"one template, to a newer model":      {olderT2, newerT2, ""},
		"one template, to an older stepping":  {under(stepping, "T2", avx2), olderT2, ""},
		"a template that hides too little":    {under(newer, "T2", avx2|avx512f|1<<9), olderT2, "sees bit 9 of 7.0.ebx, avx512f, which"},
		"a host whose guests see more":        {olderT2, under(newer, "T2", avx2|avx512f), ""},
		"another model, with no template":     {newerT2, older, "T2, which this host does not use"},
		"another model, and another template": {newerT2, under(older, "C3", avx2), "T2, which this host does not use"},
		"one template, and another vendor":    {olderT2, under(amd, "T2", avx2), "AuthenticAMD"},
		"one template, and an older kernel":   {newerT2, with(olderT2, func(p *Platform) { p.Kernel = "5.10" }), "Linux 6.1"},
		"narrower addresses":                  {newerT2, with(olderT2, func(p *Platform) { p.Guest.Registers = "7.0.ebx=20 address_bits=27" }), "46-bit"},
		"a counter that can be scaled":        {newerT2, counter(3_000_000, true), ""},
		"a counter that is near enough":       {newerT2, counter(2_500_625, false), ""},
		"a counter that is too slow":          {newerT2, counter(2_499_374, false), "cannot scale"},
		"a host of 0.1.0":                     {older, released, ""},
		"a template, and a host of 0.1.0":     {olderT2, released, "does not use"},
	} {
		m := Host{Platform: test.host, Kept: []string{"1.15.1"}}.Mismatch(test.taken.WithGuest(test.taken.Guest))
		if (m == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(m), test.refusal) {
			t.Errorf("%s: got %v, want %q", name, m, test.refusal)
		}
	}
}

func TestOnlyATemplateChangesWhatTheFirstReleaseCompares(t *testing.T) {
	host := under(Platform{VMM: "firecracker", Version: "1.16.1", CPU: "GenuineIntel family 6 model 85"}, "T2", avx2)
	templated := host.WithGuest(host.Guest)
	if templated.CPU == host.CPU || templated.WithGuest(host.Guest) != templated {
		t.Errorf("under a template, the CPU is %q", templated.CPU)
	}
	text, err := json.Marshal(templated.WithGuest(GuestCPU{}))
	if want := `{"vmm":"firecracker","version":"1.16.1","cpu":"GenuineIntel family 6 model 85"}`; err != nil || string(text) != want {
		t.Errorf("with none: got %s, %v", text, err)
	}
}

func TestAHostAdvertisesItsWholePlatform(t *testing.T) {
	host := apitest.Filled[Host]()
	var record api.Host
	host.Advertise(&record)
	if got := HostOf(record); got.Platform != host.Platform || fmt.Sprint(got.Kept) != fmt.Sprint(host.Kept) {
		t.Errorf("got %+v, want %+v", got, host)
	}
}
