package pager_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestMain(m *testing.M) {
	// The command line, parsed later, overrides these.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40"), flag.Set("rapid.steps", "40")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A model is what one volume should hold, now and at each seal that can still be committed.
type model struct {
	*rig
	spec    pager.Spec
	file    *os.File
	content []byte
	seals   []sealed
}

type sealed struct {
	layer   pager.Layer
	content []byte
}

func TestVolumesMatchAModel(t *testing.T) {
	const size = 6*chunk + 100
	r := newRig(t)
	initial := random(1, size)
	clear(initial[chunk : 2*chunk])
	base := r.put(initial)
	rapid.Check(t, func(t *rapid.T) {
		m := &model{rig: r, spec: pager.Spec{ID: "volume", Base: store.Zero(size)}, content: make([]byte, size)}
		m.spec.Kind = rapid.SampledFrom([]pager.Kind{pager.Disk, pager.Memory, pager.Diff}).Draw(t, "kind")
		if rapid.Bool().Draw(t, "base has data") {
			m.spec.Base, m.content = base, bytes.Clone(initial)
		}
		m.reopen(t)
		defer func() {
			m.file.Close()
			check(t, r.Client.Close(context.Background(), m.spec.ID))
		}()
		t.Repeat(map[string]func(*rapid.T){
			"write": m.write, "write again": m.write, "write more": m.write, "punch": m.punch,
			"seal": m.seal, "seal again": m.seal, "commit": m.commit, "crash": m.crash,
			"": func(t *rapid.T) {
				dropCache(t, m.file)
				wantContent(t, m.file, 0, m.content)
			},
		})
		m.seal(t)
		m.commitAt(t, len(m.seals)-1)
	})
}

func (m *model) reopen(t *rapid.T) {
	path, err := m.Client.Open(context.Background(), m.spec)
	check(t, err)
	m.file, err = os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
}

func (m *model) drawRange(t *rapid.T) (at, length int) {
	unit := rapid.SampledFrom([]int{1, 512, page}).Draw(t, "unit")
	at = rapid.IntRange(0, len(m.content)/page).Draw(t, "page")*page + rapid.IntRange(0, page/unit-1).Draw(t, "within")*unit
	at = min(at, len(m.content)-1)
	return at, min(len(m.content)-at, rapid.IntRange(1, 9).Draw(t, "units")*unit)
}

func (m *model) write(t *rapid.T) {
	at, length := m.drawRange(t)
	data := make([]byte, length)
	if seed := rapid.Uint64Max(5).Draw(t, "seed"); seed > 0 {
		data = random(seed, length)
	}
	write(t, m.file, data, at)
	copy(m.content[at:], data)
}

func (m *model) punch(t *rapid.T) {
	at, length := m.drawRange(t)
	err := unix.Fallocate(int(m.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(at), int64(length))
	if m.spec.Kind == pager.Disk && m.spec.Base == store.Zero(m.spec.Base.Size) {
		check(t, err)
		clear(m.content[at : at+length])
	} else if !errors.Is(err, unix.EOPNOTSUPP) {
		t.Fatalf("got %v, want a refusal", err)
	}
}

func (m *model) seal(t *rapid.T) {
	layer, err := m.Client.Seal(context.Background(), m.spec.ID)
	check(t, err)
	m.seals = append(m.seals, sealed{layer, bytes.Clone(m.content)})
	if len(m.seals) > 4 {
		m.wantSuperseded(t, m.seals[0].layer)
		m.seals = m.seals[1:]
	}
}

func (m *model) wantSuperseded(t *rapid.T, layer pager.Layer) {
	if _, err := m.Client.Commit(context.Background(), m.spec.ID, layer); err == nil {
		t.Fatalf("a superseded layer was committed")
	}
}

func (m *model) commit(t *rapid.T) {
	if len(m.seals) > 0 {
		m.commitAt(t, rapid.IntRange(0, len(m.seals)-1).Draw(t, "seal"))
	}
}

func (m *model) commitAt(t *rapid.T, i int) {
	done, err := m.Client.Commit(context.Background(), m.spec.ID, m.seals[i].layer)
	check(t, err)
	got, err := m.Store.ReadAll(context.Background(), done.Image)
	check(t, err)
	wantEqual(t, got, m.seals[i].content)
	if i > 0 {
		m.wantSuperseded(t, m.seals[i-1].layer)
	}
	m.seals = m.seals[i+1:]
}

func (m *model) crash(t *rapid.T) {
	if m.spec.Kind != pager.Disk {
		return
	}
	check(t, m.file.Sync())
	m.Kill()
	m.file.Close()
	m.start()
	m.reopen(t)
	m.seals = nil
}
