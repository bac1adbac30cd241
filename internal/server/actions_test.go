package server_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cli"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/server"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

func must[T any](value T, err error) T { return gatewaytest.Must(value, err) }

func TestOnlyAWriterIsShownWhatAnActionSaid(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	public, _ := server.New(server.Config{
		Catalog: w.Catalog, Key: w.Key, Ledger: w.Host.Ledger, Gateway: w.Host.Gateway, Log: slog.New(slog.DiscardHandler),
		Cluster: must(cluster.New(w.Catalog, w.Key, api.Host{ID: w.Host.ID})), Sessions: new(session.Manager),
	})
	hostd := httptest.NewServer(public.Handler)
	defer hostd.Close()
	token := func(create api.TokenCreate) string {
		guard := access.Guard{Catalog: w.Catalog, Key: w.Key}
		return must(guard.CreateToken(t.Context(), access.Local("me", w.Project), create, catalog.Request{})).Secret
	}
	cairn := func(token, line string, want ...string) string {
		t.Helper()
		t.Setenv("CAIRN_TOKEN", token)
		var out bytes.Buffer
		code := cli.Main("test", strings.Fields(line+" --endpoint "+hostd.URL+" --project "+w.Project), strings.NewReader(""), &out, &out)
		for _, text := range want {
			if code != 0 || !strings.Contains(out.String(), text) {
				t.Errorf("cairn %s exited with %d, and should print %q:\n%s", line, code, text, &out)
			}
		}
		return out.String()
	}
	post := func(g *gatewaytest.Guest, body string) (actionID string) {
		resp, err := g.Client.Post("https://example.com/pay?live=1", "application/json", strings.NewReader(body))
		gatewaytest.Check(err)
		defer resp.Body.Close()
		must(io.ReadAll(resp.Body))
		return resp.Header.Get(api.HeaderAction)
	}

	w.Allow(api.EgressRule{Host: "example.com"})
	payer := w.NewSession()
	fork := payer.Fork(payer.Checkpoint(), api.LedgerShared)
	id := post(payer, `{"note":"private"}`)
	post(fork, `{"note":"reworded"}`)

	writer := token(api.TokenCreate{Role: api.RoleWrite})
	cairn(writer, "ledger show "+id[:len(id)-2], "POST https://example.com/pay?live=1", `{"note":"private"}`, `{"effect":1}`)
	var shown struct {
		api.Action
		api.ActionContent
	}
	gatewaytest.Check(json.Unmarshal([]byte(cairn(writer, "ledger show --json "+id)), &shown))
	if shown.ID != id || string(shown.Request.Body) != `{"note":"private"}` || shown.Response.Status != 200 {
		t.Errorf("the JSON has %+v", shown)
	}

	reader, forks := token(api.TokenCreate{Role: api.RoleReadOnly}), token(api.TokenCreate{Role: api.RoleSession, SessionID: fork.Session.ID})
	told := cairn(reader, "ledger show "+id, id, "only to those who may write") +
		cairn(reader, "ledger holds "+fork.Session.ID, "cairn ledger show "+id, `ignore = ["body.note"]`) +
		cairn(forks, "session show "+fork.Session.ID, `["body.note"]`, id+" in body.note")
	if strings.Contains(told, "private") {
		t.Errorf("a value was shown:\n%s", told)
	}
	for _, lesser := range []string{reader, forks, token(api.TokenCreate{Role: api.RoleSession, SessionID: payer.Session.ID})} {
		c := must(client.New(client.Config{Endpoint: hostd.URL, Token: lesser}))
		if _, err := c.ActionContent(t.Context(), id); !api.HasCode(err, api.CodeForbidden) {
			t.Errorf("got %v, want a refusal", err)
		}
		c.Close()
	}
}
