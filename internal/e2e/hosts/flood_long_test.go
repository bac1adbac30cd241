//go:build long

package hosts

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// The bounds that the limits guide gives for one guest. The quota is lowered to one that a minute can reach.
const (
	floodMemoryMiB = 512
	floodQuotaMiB  = 4
	floodEtcdMiB   = 4*floodQuotaMiB + 16
	floodLogsMiB   = 12
)

type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func sizeMiB(dirs ...string) (size int64) {
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil { // logs come and go
					size += info.Size()
				}
			}
			return nil
		})
	}
	return size >> 20
}

func TestLongAFloodStaysWithinItsBoundsAndSparesANeighbour(t *testing.T) {
	h, pay := testhost.Start(t, "--max-ledger-mib", fmt.Sprint(floodQuotaMiB)), newPayments(t)
	var uploaded, output byteCount
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(&uploaded, r.Body)
		_, _ = io.WriteString(w, strings.Repeat("x", 7<<10)) // the most that etcd itself keeps
	}))
	t.Cleanup(sink.Close)
	template := h.Template(t, "workload", h.WorkloadSpec(t, 512, 1))
	neighbour := h.Session(t, api.SessionCreate{TemplateID: template.ID, PolicyID: pay.policy(t, h)})
	greedy := h.Session(t, api.SessionCreate{TemplateID: template.ID, PolicyID: h.Policy(t, map[string]api.EgressRule{
		"sink": {Host: "sink.test", ConnectTo: sink.Listener.Addr().String(), OnDivergence: api.DivergenceAllow},
	})})
	hostd := testhost.Must(procfs.NewProc(h.PID()))(t)
	status := func() procfs.ProcStatus { return testhost.Must(hostd.NewStatus())(t) }
	before := status().VmRSS

	flooding, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		command := api.CommandCreate{Command: []string{"workload", "flood", "http://sink.test"}}
		_, err := h.Client.Run(flooding, greedy.ID, command, client.Stdio{Out: &output, Err: &output})
		ended <- err
	}()
	refused := func() bool {
		return strings.Contains(h.Metrics(t), `verdict="`+string(api.RefusedQuota)+`"`)
	}
	actions := func(state api.ActionState) int {
		return len(testhost.Must(h.Client.Actions(t.Context(), api.ActionFilter{Session: greedy.ID, State: state}))(t))
	}
	payments := 0
	// A slow machine floods for longer, until the guest has met a limit.
	for began := time.Now(); time.Since(began) < time.Minute || !refused() || uploaded.Load() < 40<<20; {
		payments++
		equal(t, "the neighbour's payment", h.Sh(t, neighbour, payCommand), fmt.Sprint("charge ", payments))
		if len(ended) > 0 || time.Since(began) > 3*testhost.Patience {
			stop()
			t.Fatalf("the flood came to nothing, after %d bytes of writes: %v", uploaded.Load(), <-ended)
		}
	}
	h.Checkpoint(t, neighbour)

	in := func(path string) string { return filepath.Join(h.DataDir, path) }
	memory, etcd := int64(status().VmHWM-before)>>20, sizeMiB(in("etcd/member/snap"))
	logs := sizeMiB(append(testhost.Must(filepath.Glob(in("jails/*/*/console*")))(t), in("egress"), in("consoles"))...)
	unfinished := actions(api.ActionInDoubt)
	t.Logf("the guest made %d writes of %d MiB, left %d commands unfinished and printed %d MiB; its neighbour made %d payments",
		actions(api.ActionDone), uploaded.Load()>>20, unfinished, output.Load()>>20, payments)
	t.Logf("hostd grew from %d MiB by %d MiB at most; etcd has %d MiB, and the logs %d MiB", before>>20, memory, etcd, logs)
	if memory > floodMemoryMiB || etcd > floodEtcdMiB || logs > floodLogsMiB || unfinished > ledger.MaxUnfinished {
		t.Errorf("the bounds are %d MiB, %d MiB and %d MiB, and %d commands", floodMemoryMiB, floodEtcdMiB, floodLogsMiB, ledger.MaxUnfinished)
	}
	check(t, h.Client.Sessions.Delete(t.Context(), greedy.ID))
}
