package guest

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// saying returns a client whose agent gives body as its reply to every route.
func saying(t *testing.T, body string) *Client {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	t.Cleanup(agent.Close)
	return NewClient(func(ctx context.Context, _ uint16) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", agent.Listener.Addr().String())
	})
}

func TestAReplyCannotSwellInMemoryOrInAnError(t *testing.T) {
	items := strings.Repeat("{},", 2<<20) + "{}"
	list := func(c *Client) error { _, err := c.Commands(t.Context()); return err }
	read := func(c *Client) error { _, err := c.Output(t.Context(), "cmd", 0); return err }
	for name, c := range map[string]struct {
		reply string
		call  func(*Client) error
	}{
		"commands": {"[" + items + "]", list},
		"chunks":   {`{"chunks":[` + items + "]}\n", read},
		"a number": {`[{"pid":` + strings.Repeat("9", 1<<20) + "}]", list},
	} {
		client := saying(t, c.reply)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := c.call(client)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 8*maxReplyBytes {
			t.Errorf("%s: parsing took %d MiB", name, used>>20)
		}
		if err == nil {
			t.Errorf("%s: the reply was accepted", name)
		} else if len(err.Error()) > 1000 {
			t.Errorf("%s: the error has %d bytes", name, len(err.Error()))
		}
	}
	commas := strings.Repeat(",", 1<<20)
	if got, err := saying(t, `[{"command":["`+commas+`"]}]`).Commands(t.Context()); err != nil || got[0].Command[0] != commas {
		t.Errorf("a long argument: %v", err)
	}
}

func TestAnAgentIsAskedOnceWhatItCanDo(t *testing.T) {
	for name, c := range map[string]struct {
		answer Message
		want   api.Code
	}{
		"today's":             {Message{nil, OwnAbilities()}, ""},
		"a later one":         {Message{nil, []byte("flying vitals")}, ""},
		"the first release's": {Message{[]byte("invalid_request"), []byte(`this guest's agent has no call "abilities": build its template again`)}, api.CodeIncompatible},
	} {
		calls := 0
		client := NewClient(func(context.Context, uint16) (net.Conn, error) {
			calls++
			ours, theirs := net.Pipe()
			go func() {
				if _, err := ReadMessage(theirs); err == nil {
					_ = c.answer.Send(theirs)
				}
			}()
			return ours, nil
		})
		for range 2 {
			err := client.Need(t.Context(), CanReportVitals, "base")
			if c.want == "" && err != nil || c.want != "" && (!api.HasCode(err, c.want) || !strings.Contains(err.Error(), `template "base"`)) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if calls != 1 {
			t.Errorf("%s was asked %d times", name, calls)
		}
	}
}
