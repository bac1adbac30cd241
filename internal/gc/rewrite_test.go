package gc

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func newKeyFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "key")
	testhost.Must(keyring.Load(path, true))(t)
	return path
}

// upgraded returns a cluster whose store is not encrypted, and its one host, which could convert it.
func upgraded(t *testing.T) (*cluster, *Collector, *api.Host) {
	c := newCluster(t)
	c.keyFiles = []string{newKeyFile(t)}
	collector, host := c.collector(), &api.Host{ID: api.NewID("hst"), Name: "one", Up: true, StartedAt: time.Now()}
	collector.Hosts = func(context.Context) ([]api.Host, error) { return []api.Host{*host, {State: api.HostDead}}, nil }
	check(t, collector.Announce(t.Context(), *host, collector.Store.WrappingKeys()))
	return c, collector, host
}

func wantOneKey(t *testing.T, status api.StoreStatus) string {
	t.Helper()
	if len(status.Keys) != 1 || status.Keys[0].State != api.DataKeyCurrent || status.Keys[0].Packs == 0 || status.Plaintext.Packs+status.Unknown.Packs > 0 {
		t.Fatalf("got %+v, want all under one key", status)
	}
	return status.Keys[0].ID
}

func TestConversionRefusesWhileAHostCouldNotReadIt(t *testing.T) {
	_, collector, host := upgraded(t)
	refused := func(words string) {
		t.Helper()
		_, err := collector.Encrypt(t.Context(), api.RewriteRequest{})
		if !api.HasCode(err, api.CodeWrongState) || !strings.Contains(err.Error(), words) || testhost.Must(collector.Status(t.Context()))(t).Encrypted {
			t.Errorf("got %v, want a refusal that says %q and changes nothing", err, words)
		}
	}
	check(t, collector.Announce(t.Context(), *host, nil))
	refused("hostd shutdown")
	check(t, collector.Announce(t.Context(), *host, collector.Store.WrappingKeys()))
	host.StartedAt = host.StartedAt.Add(time.Second) // by a release that announces nothing
	refused("upgrade it")

	other := collector.Store
	collector.Store = testhost.Must(store.Open(t.TempDir(), newKeyFile(t)))(t)
	check(t, collector.Announce(t.Context(), *host, collector.Store.WrappingKeys()))
	collector.Store = other
	refused(other.WrappingKeys()[0])
}

func TestConversionTakesInWhatAnEarlierWriterStores(t *testing.T) {
	c, collector, _ := upgraded(t)
	c.keep(random(1, 100_000))
	unpin := testhost.Must(c.Pin(t.Context(), "hst_writer"))(t)
	data := random(2, 100_000)
	im := c.put(data)
	if _, err := collector.Encrypt(t.Context(), api.RewriteRequest{Wait: "1s"}); !api.HasCode(err, api.CodeInUse) {
		t.Fatalf("beside a writer: %v", err)
	}
	testhost.Must(c.checkpoint(t.Context(), im, sum(data)))(t)
	unpin()

	wantOneKey(t, testhost.Must(collector.Encrypt(t.Context(), api.RewriteRequest{}))(t))
	c.wantAllWhole()
	for _, pack := range c.packs() {
		if bytes.Contains(testhost.Must(os.ReadFile(pack))(t), data[:32]) {
			t.Errorf("%s has plaintext", pack)
		}
	}
}

func TestRotationKeepsWhatIsCapturedAtEachOfItsSteps(t *testing.T) {
	c, collector, _ := upgraded(t)
	c.keep(random(1, 100_000))
	first := wantOneKey(t, testhost.Must(collector.Encrypt(t.Context(), api.RewriteRequest{}))(t))
	actions := map[string]func(){}
	for i, point := range Points {
		actions[point] = func() { c.keep(slices.Concat(random(1, 50_000), random(uint64(i+2), 50_000))) }
	}
	at(t, actions)
	if second := wantOneKey(t, testhost.Must(collector.RotateKey(t.Context(), api.RewriteRequest{}))(t)); second == first {
		t.Error("the key has not changed")
	}
	c.wantAllWhole()
}

func TestNoKeyIsRetiredWhileADamagedPackIsUnderIt(t *testing.T) {
	c, collector, _ := upgraded(t)
	c.keep(random(1, 100_000))
	testhost.Must(collector.Encrypt(t.Context(), api.RewriteRequest{}))(t)
	pack := c.packs()[0]
	flip := func() {
		data := testhost.Must(os.ReadFile(pack))(t)
		data[len(data)/2] ^= 1
		check(t, os.WriteFile(pack, data, 0o600))
	}
	flip()
	if _, err := collector.RotateKey(t.Context(), api.RewriteRequest{}); !api.HasCode(err, api.CodeDamaged) {
		t.Fatalf("got %v", err)
	}
	flip()
	wantOneKey(t, testhost.Must(collector.Encrypt(t.Context(), api.RewriteRequest{}))(t))
	c.wantAllWhole()
}

func TestNothingIsDeletedWithoutTheKey(t *testing.T) {
	c, collector, _ := upgraded(t)
	c.keep(random(1, 100_000))
	testhost.Must(collector.Encrypt(t.Context(), api.RewriteRequest{}))(t)
	c.put([]byte("garbage"))
	packs := c.packs()
	check(t, os.RemoveAll(c.dir+"/keys"))

	_, collectErr := collector.Collect(t.Context(), api.GCRequest{DespiteDamage: true})
	_, encryptErr := collector.Encrypt(t.Context(), api.RewriteRequest{})
	_, rotateErr := collector.RotateKey(t.Context(), api.RewriteRequest{})
	for _, err := range []error{collectErr, encryptErr, rotateErr} {
		if !errors.Is(err, store.ErrKey) {
			t.Errorf("got %v", err)
		}
	}
	if status := testhost.Must(collector.Status(t.Context()))(t); !slices.Equal(c.packs(), packs) || status.Keys[0].State != api.DataKeyUnavailable {
		t.Errorf("the packs went from %v to %v, and the status is %+v", packs, c.packs(), status)
	}
}
