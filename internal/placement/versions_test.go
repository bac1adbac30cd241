package placement

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// emptyHost has room for all that it can run.
type emptyHost struct{ snapshot.Host }

func (emptyHost) Admit(snapshot.Snapshot) error                     { return nil }
func (emptyHost) Cached(context.Context, snapshot.Snapshot) float64 { return 0 }
func (emptyHost) FreeMiB() int64                                    { return 1024 }

func firecracker(version string) snapshot.Platform {
	return snapshot.Platform{VMM: "firecracker", Version: version, CPU: "GenuineIntel family 6 model 85", Features: "avx2", Kernel: "6.1"}
}

func takenBy(version string) Inquiry {
	s := snapshot.Snapshot{Platform: firecracker(version)}
	s.Memory.Size, s.State.Size = 256<<20, 1
	return Inquiry{What: "it", Snapshot: s}
}

type fleet struct {
	catalog *catalog.Catalog
	key     *keyring.Key
	asked   atomic.Int64
}

// join adds a host that answers inquiries.
func (f *fleet) join(t *testing.T, version string, kept ...string) (_ *Placer, leave func()) {
	t.Helper()
	listener := testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	offers := snapshot.Host{Platform: firecracker(version), Kept: kept, MemoryBytes: 1 << 30}
	self := api.Host{ID: api.NewID("hst"), MemoryMiB: 1024, PeerAddress: listener.Addr().String()}
	offers.Advertise(&self)
	p := &Placer{HostID: self.ID, Cluster: testhost.Must(cluster.New(f.catalog, f.key, self))(t), Here: emptyHost{offers}}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.asked.Add(1)
		var in Inquiry
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			t.Error(err)
		}
		_ = json.NewEncoder(w).Encode(p.Offer(r.Context(), in)) // the asker reports a failure
	})}
	go func() { _ = server.Serve(p.Cluster.Accept(listener)) }()
	t.Cleanup(func() { server.Close() })
	leave = sync.OnceFunc(testhost.Must(p.Cluster.Join(t.Context(), slog.New(slog.DiscardHandler)))(t))
	t.Cleanup(leave)
	return p, leave
}

func TestSnapshotGoesToAHostThatHasItsVersion(t *testing.T) {
	var f fleet
	f.catalog, f.key = catalogtest.New(t)
	ctx := t.Context()
	here, _ := f.join(t, "1.16.1")
	keeper, leave := f.join(t, "1.16.1", "1.15.1")
	behind, _ := f.join(t, "1.14.0")
	for range 2 * askedAtOnce {
		f.join(t, "1.16.1")
	}
	for version, want := range map[string]*Placer{"1.16.1": here, "1.15.1": keeper, "1.14.0": behind} {
		in := takenBy(version)
		if err := here.CanRun(ctx, in.What, in.Snapshot); err != nil {
			t.Errorf("%s: %v", version, err)
		}
		// Hosts are asked in random order, so a single placement could be lucky.
		for range 4 {
			before := f.asked.Load()
			got, err := here.Place(ctx, in, HereIfAble)
			if asked := f.asked.Load() - before; got != want.HostID || err != nil || asked > askedAtOnce {
				t.Errorf("%s: got %q, %v after asking %d hosts, want %s", version, got, err, asked, want.HostID)
			}
		}
	}

	old, lost := takenBy("1.15.1"), takenBy("1.15.0")
	_, placed := here.Place(ctx, lost, Best)
	_, named := here.PlaceOn(ctx, old, behind.HostID)
	for what, err := range map[string]error{"placing a lost version": placed, "checking it": here.CanRun(ctx, lost.What, lost.Snapshot), "naming the wrong host": named} {
		if !api.HasCode(err, api.CodeIncompatible) || !strings.Contains(err.Error(), "--keep-firecracker") {
			t.Errorf("%s: got %v", what, err)
		}
	}

	leave()
	if err := here.CanRun(ctx, old.What, old.Snapshot); err != nil {
		t.Errorf("while the host that keeps its version is down: %v", err)
	}
	if got, err := here.Place(ctx, old, Best); err == nil {
		t.Errorf("it was placed on %s, which lacks its version", got)
	}
}
