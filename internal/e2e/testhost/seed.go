package testhost

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/asset"
)

// A Seed is a template that is built once for a whole run of the tests. Each
// host that has it starts from a copy of the data directory that built it.
//
// `make test` names a directory for seeds in $CAIRN_TEST_SEEDS. Without one,
// each host builds the template when it is first asked for it.
type Seed struct {
	Name string
	Spec api.TemplateSpec
}

// The templates that Host.Builtin and Host.Small return.
var (
	Builtin = Seed{"plain", api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: 256}}
	Small   = Seed{"small", api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: api.MinMemoryMiB, DiskMiB: api.MinDiskMiB}}
)

// StartWith is Start for a host that has a template. The flags must leave its
// etcd, store and key in the data directory.
func StartWith(t testing.TB, seed Seed, flags ...string) *Host {
	t.Helper()
	h := New(t, flags...)
	if err := h.plant(seed); err != nil {
		t.Fatal(err)
	}
	h.Restart(t)
	return h
}

// MainWith is Main for a package whose shared host has a template.
func MainWith(m *testing.M, seed Seed) {
	sharedSeed = &seed
	Main(m)
}

// plant fills the data directory of a host that has not started.
func (h *Host) plant(seed Seed) error {
	seeds := os.Getenv("CAIRN_TEST_SEEDS")
	if seeds == "" {
		return nil
	}
	identity, err := json.Marshal(seed)
	if err != nil {
		return err
	}
	dir := filepath.Join(seeds, fmt.Sprintf("%x", sha256.Sum256(identity)), "data")
	grown := func() bool {
		_, err := os.Stat(dir)
		return err == nil
	}
	if err := asset.Ensure(context.Background(), dir, grown, func(dest, _ string) error { return seed.grow(dest) }); err != nil {
		return fmt.Errorf("build the seed %q: %w", seed.Name, err)
	}
	h.templates.Store(seed.Name, sync.OnceValues(func() (*api.Template, error) {
		return h.Client.Templates.Get(context.Background(), seed.Name)
	}))
	return copyData(dir, h.DataDir)
}

func (s Seed) grow(dest string) (err error) {
	h, err := prepare(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close()) }()
	if err := h.startServe(); err != nil {
		return err
	}
	if _, err := h.Build(context.Background(), s.Name, s.Spec); err != nil {
		return fmt.Errorf("%w\n%s", err, h.Log())
	}
	if err := h.Shutdown(); err != nil {
		return err
	}
	return copyData(h.DataDir, dest)
}

// copyData leaves out logs, and what hostd makes for its flags.
func copyData(from, to string) error {
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	cp := exec.Command("cp", "--archive", "--sparse=always", "host.json", "cluster.key", "etcd", "store", to)
	cp.Dir = from
	if out, err := cp.CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w: %s", from, err, out)
	}
	return nil
}
