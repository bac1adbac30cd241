package logship

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/egresslog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/seriallog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// world is one session, and the etcd and store that its hosts share.
type world struct {
	*testing.T
	catalog  *catalog.Catalog
	storeDir string
	session  *catalog.Session
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, storeDir: t.TempDir()}
	w.catalog, _ = catalogtest.New(t)
	w.session = &catalog.Session{Meta: w.catalog.Sessions.NewMeta("p", api.Naming{})}
	must(w.catalog.Etcd.Put(t.Context(), w.catalog.Sessions.Key("p", w.session.ID), "{}"))
	return w
}

type consoleFile struct{ seriallog.Log }

func (c consoleFile) Extent(string) (start, end int64)          { return c.Log.Extent() }
func (c consoleFile) ReadAt(_ string, p []byte, at int64) error { return c.Log.ReadAt(p, at) }

type host struct {
	*Shipper
	w  *world
	id string
}

func (w *world) host(name string) *host {
	dir, work := w.TempDir(), tasks.New(slog.New(slog.DiscardHandler))
	w.Cleanup(work.Close)
	return &host{w: w, id: w.session.ID, Shipper: New(Config{
		HostID: name, Catalog: w.catalog, Store: must(store.Open(w.storeDir)), Tasks: work, Dir: dir,
		Console: consoleFile{seriallog.Log{History: filepath.Join(dir, "console")}}, Egress: &egresslog.Logs{Dir: dir},
		OwnEgress: (&egresslog.Logs{Dir: dir}).Page, IsUp: func(context.Context, string) bool { return false },
	})}
}

func (h *host) begin() {
	h.w.session.Epoch, h.w.session.ExecutionID = h.w.session.Epoch+2, api.NewID("exe")
	h.Begin(h.w.session)
}

func (h *host) print(text string) {
	file := must(os.OpenFile(filepath.Join(h.Dir, "console"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	must(file.WriteString(text))
	check(file.Close())
}

// log adds a word to both logs.
func (h *host) log(word string) {
	h.print(word + " ")
	check(must(h.Egress.(*egresslog.Logs).Open(h.id)).Add(api.EgressEntry{Host: word}))
}

func (h *host) shipAll() { check(h.pass(h.w.Context(), time.Hour, true)) }

func (h *host) run(word string) {
	h.begin()
	h.log(word)
	h.End(h.id)
	h.shipAll()
}

// console shows each notice as "?".
func (h *host) console(offset int64) (text string, next int64) {
	output := must(h.ReadConsole(h.w.Context(), h.id, offset))
	for _, chunk := range output.Chunks {
		text += map[api.Stream]string{api.Stdout: string(chunk.Data), api.Stderr: "? "}[chunk.Stream]
	}
	return text, output.NextOffset
}

func (h *host) egress() (words []string) {
	for cursor := ""; ; {
		page := must(h.ReadEgress(h.w.Context(), h.id, cursor))
		for _, entry := range page.Items {
			words = append(words, entry.Host+map[string]string{api.VerdictLogLost: "?"}[entry.Verdict])
		}
		if cursor = page.NextCursor; cursor == "" {
			return words
		}
	}
}

func (h *host) shows(want string) {
	h.w.Helper()
	console, _ := h.console(0)
	if egress := strings.Join(h.egress(), " "); strings.TrimSpace(console) != want || egress != want {
		h.w.Errorf("host %s shows the console %q and the egress log %q, want %q", h.HostID, console, egress, want)
	}
}

func (w *world) packs() []string { return must(filepath.Glob(filepath.Join(w.storeDir, "packs", "*"))) }

func TestLogsFollowASessionAwayAndBack(t *testing.T) {
	w := newWorld(t)
	a, b := w.host("a"), w.host("b")
	a.run("a1")
	b.run("b1")
	a.Shipper = New(a.Config)
	a.run("a2")
	for _, h := range []*host{a, b, w.host("c")} {
		h.shows("a1 b1 a2")
	}
	for range 2 * maxStretches {
		a.run("again")
	}
	b.shows("a1 b1 a2" + strings.Repeat(" again", 2*maxStretches))
}

func TestALostHostsStretchIsMarkedAndItsLateLinesMoveNoOthers(t *testing.T) {
	w := newWorld(t)
	a, b := w.host("a"), w.host("b")
	a.begin()
	a.log("a1")
	a.shipAll()
	a.log("late")
	_, offset := a.console(0)
	follows := func(want string) {
		t.Helper()
		var got string
		if got, offset = b.console(offset); got != want {
			t.Errorf("a follower got %q, want %q", got, want)
		}
	}
	b.run("b1")
	b.shows("a1 ? b1")
	follows("? b1 ")

	a.End(a.id)
	a.shipAll()
	follows("")
	b.run("b2")
	follows("b2 ")
	w.host("c").shows("a1 late b1 b2")
}

func TestAMissingPackCostsOnlyItsLinesAndIsNoDamage(t *testing.T) {
	w := newWorld(t)
	w.host("a").run("a1")
	for _, pack := range w.packs() {
		check(os.RemoveAll(pack))
	}
	w.host("b").run("b1")
	w.host("c").shows("? b1")
	optional := 0
	for _, holder := range w.catalog.Holders() {
		if !strings.Contains(holder.Prefix, "logs") {
			continue
		}
		for root, err := range w.catalog.Roots(t.Context(), holder, 0) {
			check(err)
			if root.Optional && root.Image.Size > 0 {
				optional++
			}
		}
	}
	if optional != 2 {
		t.Errorf("%d optional roots, want one for each host", optional)
	}
}

func TestNothingNewWritesNothing(t *testing.T) {
	w := newWorld(t)
	a := w.host("a")
	a.begin()
	a.log("a1")
	a.shipAll()
	revision := func() int64 {
		_, revision, err := w.catalog.Logs(t.Context(), a.id)
		return must(revision, err)
	}
	if left := must(w.catalog.Etcd.Get(t.Context(), catalog.PinPrefix, clientv3.WithPrefix())).Kvs; len(left) > 0 {
		t.Errorf("a pin is left: %s", left[0].Key)
	}
	packs, before := w.packs(), revision()
	a.shipAll()
	a.Shipper = New(a.Config)
	a.Resume(a.id)
	a.shipAll()
	if revision() != before {
		t.Error("an idle session's record was written")
	}
	a.End(a.id)
	a.shipAll()
	if len(packs) == 0 || !slices.Equal(w.packs(), packs) {
		t.Errorf("the packs went from %q to %q", packs, w.packs())
	}
	w.host("b").shows("a1")
}

func TestWhatIsShippedIsBounded(t *testing.T) {
	w := newWorld(t)
	a, long := w.host("a"), strings.Repeat("x", 4000)
	a.begin()
	const count = 900
	for i := range count {
		a.log(fmt.Sprint(long, i))
	}
	a.End(a.id)
	a.shipAll()
	b := w.host("b")
	output := must(b.ReadConsole(t.Context(), b.id, 0))
	_, printed := a.Console.Extent(a.id)
	if n := int64(len(output.Chunks[0].Data)); n > seriallog.Keep || n < seriallog.Keep-store.ChunkSize || output.Dropped+n != printed {
		t.Errorf("of %d bytes, %d were kept and %d dropped", printed, n, output.Dropped)
	}
	words := b.egress()
	if len(words) <= pageSize || len(words) > count*2/3 {
		t.Fatalf("%d of %d entries were kept", len(words), count)
	}
	for i, word := range words {
		if want := fmt.Sprint(count - len(words) + i); strings.TrimPrefix(word, long) != want {
			t.Fatalf("entry %d is %q, want %s", i, strings.TrimPrefix(word, long), want)
		}
	}

	for i := range 3 * keptHosts {
		w.host(fmt.Sprint("h", i)).run(fmt.Sprint(i))
	}
	logs, _, err := w.catalog.Logs(t.Context(), a.id)
	if text, _ := b.console(0); err != nil || len(logs.Shipments) != 2*keptHosts || text != "8 9 10 11 " {
		t.Errorf("%d shipments (%v), which show %q", len(logs.Shipments), err, text)
	}
}

func TestADeletedSessionKeepsNoLogs(t *testing.T) {
	w := newWorld(t)
	a, b := w.host("a"), w.host("b")
	a.run("a1")
	must(w.catalog.Etcd.Delete(t.Context(), w.catalog.Sessions.Key("p", a.id)))
	check(w.catalog.RemoveLogs(t.Context(), a.id))
	b.run("late")
	w.host("c").shows("")
	a.Forget(a.id)
	if _, err := os.Stat(a.path(a.id)); err == nil {
		t.Error("its journal is left")
	}
}
