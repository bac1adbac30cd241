package upgrade

import (
	"bytes"
	"context"
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func (l *legacy) oldPagerStopsConversion(s site) {
	refusal, err := s.program("cairn", "store", "encrypt").CombinedOutput()
	if err == nil || !strings.Contains(string(refusal), "hostd shutdown") {
		s.t.Errorf("beside the release's pager, the conversion gave %v: %s", err, refusal)
	}
	s.same("encrypted", decode[api.StoreStatus](s.t, s.cairn("store", "status", "--json")).Encrypted, false)
}

func (l *legacy) storeConverts(s site) {
	// The state is random, so compression leaves it as it is.
	marker := testhost.Must(base64.StdEncoding.DecodeString(s.sh("agent", "dd if=/state bs=48 skip=2100 count=1 2>/dev/null | base64")))(s.t)
	stored := func() bool {
		packs := testhost.Must(filepath.Glob(filepath.Join(s.DataDir, "store/packs/*")))(s.t)
		return slices.ContainsFunc(packs, func(pack string) bool { return bytes.Contains(testhost.Must(os.ReadFile(pack))(s.t), marker) })
	}
	digest := func() string {
		return decode[api.Checkpoint](s.t, s.cairn("checkpoint", "show", "unpaid", "--json")).Digest
	}
	before := digest()
	s.same("the marker is in the release's store", stored(), true)
	status := decode[api.StoreStatus](s.t, s.cairn("store", "encrypt", "--json"))
	s.same("encrypted, keys and plaintext packs", []any{status.Encrypted, len(status.Keys), status.Plaintext.Packs}, []any{true, 1, 0})
	s.same("the marker is in the converted store", stored(), false)
	s.same("the checkpoint's digest", digest(), before)
	s.planIsEmpty()

	check(s.t, s.Shutdown())
	s.Stop(syscall.SIGTERM)
	s.Programs = l.programs
	argv := s.ServeCommand().Args
	s.Programs = ""
	ctx, cancel := context.WithTimeout(s.t.Context(), testhost.Patience)
	defer cancel()
	if refusal, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err == nil || !strings.Contains(string(refusal), "store format 2") {
		s.t.Errorf("on the converted store, the release gave %v: %s", err, refusal)
	}

	s.Restart(s.t)
	l.memoryIsIntact(s)
	s.cairn("checkpoint", "verify", "unpaid")
	s.cairn("fork", "unpaid", "--name", "converted")
	s.same("the state of a fork", s.sh("converted", hashState), l.checkpoint)
	s.cairn("session", "delete", "converted", "--purge")
}
