package sessions

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
)

func TestUnreadableRecordHarmsOnlyItsOwnSessionUntilItIsMended(t *testing.T) {
	h := testhost.StartWith(t, testhost.Builtin)
	create := api.SessionCreate{TemplateID: h.Builtin(t).ID}
	hurt, well := h.Session(t, create), h.Session(t, create)
	h.Sh(t, hurt, "echo kept > /dev/shm/note")
	rewrite := func(old, replacement string) {
		h.Stop(syscall.SIGTERM)
		defer h.Restart(t)
		member := testhost.Must(etcd.Start(t.Context(), filepath.Join(h.DataDir, "etcd")))(t)
		defer member.Close()
		key := catalog.New(member.Client).Sessions.Key(hurt.Project, hurt.ID)
		value := string(testhost.Must(member.Client.Get(t.Context(), key))(t).Kvs[0].Value)
		testhost.Must(member.Client.Put(t.Context(), key, strings.Replace(value, old, replacement, 1)))(t)
	}

	rewrite(`"format":1`, `"format":99`)
	h.Sh(t, well, "true")
	if _, err := h.Client.Sessions.Get(t.Context(), hurt.ID); !api.HasCode(err, api.CodeIncompatible) {
		t.Errorf("reading it: %v", err)
	}
	rewrite(`"format":99`, `"format":1`)
	if note := h.Sh(t, hurt, "cat /dev/shm/note"); note != "kept" {
		t.Errorf("the note in its memory is %q", note)
	}
}
