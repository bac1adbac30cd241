//go:build long

package console

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongShellEndsWhenHostdStops(t *testing.T) {
	h, ctx := testhost.Start(t), t.Context()
	s := testhost.Must(h.Client.Sessions.Create(ctx, api.SessionCreate{TemplateID: h.Template(t, "base", testhost.Small.Spec).ID}))(t)
	testhost.Must(h.Client.WaitSession(ctx, s.ID))(t)
	link := testhost.Must(h.Client.ConsoleLink(ctx))(t).URL
	origin, _, _ := strings.Cut(link, api.ConsolePath)
	v := stage{origin: origin}.visitor(t)
	v.get(link)
	conn, _, err := websocket.Dial(ctx, v.base+"sessions/"+s.ID+"/shell", &websocket.DialOptions{ //nolint:bodyclose // Dial does
		HTTPClient: v.Client, Subprotocols: []string{"cairn-shell", v.csrf},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	if err := conn.Write(ctx, websocket.MessageText, []byte(`{"rows":24,"columns":80}`)); err != nil {
		t.Fatal(err)
	}
	if kind, prompt, err := conn.Read(ctx); err != nil || kind != websocket.MessageBinary {
		t.Fatalf("the shell began with %q, %v", prompt, err)
	}

	h.Stop(syscall.SIGTERM)
	h.Restart(t)
	testhost.Eventually(t, "the shell has been killed", func() bool {
		commands := testhost.Must(h.Client.Commands(ctx, s.ID))(t)
		return !slices.ContainsFunc(commands, func(c api.Command) bool { return c.Terminal && c.ExitCode == nil })
	})
}
