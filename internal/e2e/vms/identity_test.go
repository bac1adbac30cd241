package vms

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestEightForksShareMemoryButNotIdentityOrRandomness(t *testing.T) {
	h, source := session(t)
	token := h.Sh(t, source, ask("/token"))
	// This process was running before the fork. It reads the kernel's generator
	// in its first moments in each copy, before anything else has stirred it.
	h.Sh(t, source, `(while read -r name < /proc/sys/kernel/hostname && [ "$name" = `+source.Name+` ]; do :; done
		read -r uuid < /proc/sys/kernel/random/uuid; echo "$uuid" > /dev/shm/first-random) &`)
	c := h.Checkpoint(t, source)
	h.Desire(t, source, api.DesiredSuspended)

	seen := map[string]bool{}
	for i := range 8 {
		name := fmt.Sprintf("copy-%d", i)
		fork := h.Session(t, api.SessionCreate{Naming: api.Naming{Name: name}, CheckpointID: c.ID, GuestMetadata: map[string]string{"n": `"$(` + name}})
		lines := strings.Split(h.Sh(t, fork, ask("/token")+`; echo; until [ -s /dev/shm/first-random ]; do usleep 10000; done
			cat /dev/shm/seen-by-hook /run/cairn/identity.json /etc/hostname; hostname
			cat /dev/shm/first-random /etc/machine-id /proc/sys/kernel/random/boot_id; head -c 16 /dev/urandom | md5sum`), "\n")
		if len(lines) != 9 {
			t.Fatalf("the fork printed %q", lines)
		}
		equal(t, "the token in memory", lines[0], token)
		equal(t, "what on_restore saw", lines[1], lines[2])
		var identity api.Identity
		if err := json.Unmarshal([]byte(lines[2]), &identity); err != nil {
			t.Fatal(err)
		}
		equal(t, "the identity", fmt.Sprint(identity), fmt.Sprint(api.Identity{SessionID: fork.ID, ExecutionID: fork.ExecutionID, Name: name, GuestMetadata: fork.GuestMetadata}))
		equal(t, "the host names", lines[3]+" "+lines[4], name+" "+name)
		for _, value := range append(lines[5:], fork.ID, fork.ExecutionID) {
			if seen[value] {
				t.Errorf("two forks have %q", value)
			}
			seen[value] = true
		}
	}
}

func TestOldCheckpointWakesToTheRightClockAndTrustsNewCertificates(t *testing.T) {
	upstream := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer upstream.Close()
	h, template := workload(t)
	s := h.Session(t, api.SessionCreate{TemplateID: template.ID, PolicyID: h.Policy(t, map[string]api.EgressRule{"site": {
		Host: "example.com", ConnectTo: upstream.Listener.Addr().String(),
		CACert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw})),
	}})})

	// All that makes a checkpoint old is the time that its guest believes in.
	h.Sh(t, s, fmt.Sprintf("date -s @%d", time.Now().Add(-90*24*time.Hour).Unix()))
	stale, _ := h.Try(t, s, "workload get https://example.com/")
	contains(t, stale, "not yet valid")
	c := h.Checkpoint(t, s)

	before := time.Now()
	fork := h.Fork(t, c)
	clock := time.Unix(testhost.Must(strconv.ParseInt(h.Sh(t, fork, "date +%s"), 10, 64))(t), 0)
	if clock.Before(before.Add(-time.Second)) || clock.After(time.Now().Add(time.Second)) {
		t.Errorf("the guest's clock says %s, between %s and %s", clock, before, time.Now())
	}
	equal(t, "the answer over TLS", h.Sh(t, fork, "workload get https://example.com/"), "hello")
}
