package placement

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestAutomaticSessionGoesToNoHostThatCannotFence(t *testing.T) {
	var f fleet
	f.catalog, f.key = catalogtest.New(t)
	ctx := t.Context()
	here, _ := f.join(t, "1.16.1")
	listener := testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	oldID := api.NewID("hst")
	old := testhost.Must(cluster.New(f.catalog, f.key, api.Host{ID: oldID, PeerAddress: listener.Addr().String()}))(t)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"cached":1,"free_mib":4096}`) // as 0.1.0 answers
	})}
	go func() { _ = server.Serve(old.Accept(listener)) }()
	defer server.Close()
	defer testhost.Must(old.Join(ctx, slog.New(slog.DiscardHandler)))(t)()

	in := takenBy("1.16.1")
	if got, err := here.Place(ctx, in, Best); got != oldID {
		t.Errorf("a manual session went to %q, not to the best host: %v", got, err)
	}
	in.Automatic = true
	if got, err := here.Place(ctx, in, Best); got != here.HostID {
		t.Errorf("an automatic session went to %q: %v", got, err)
	}
	if _, err := here.PlaceOn(ctx, in, oldID); !api.HasCode(err, api.CodeIncompatible) || !strings.Contains(err.Error(), "too old") {
		t.Errorf("naming the old host gave %v", err)
	}
	if got, err := here.Keeper(ctx, in, oldID); !api.HasCode(err, api.CodeIncompatible) {
		t.Errorf("with only the old host to keep it, it went to %q: %v", got, err)
	}
	current, _ := f.join(t, "1.16.1")
	if got, err := here.Keeper(ctx, in, oldID); got != current.HostID {
		t.Errorf("at rest, it went to %q: %v", got, err)
	}
	if _, err := here.PlaceOn(ctx, in, current.HostID); err != nil {
		t.Errorf("naming a host that fences gave %v", err)
	}
}
