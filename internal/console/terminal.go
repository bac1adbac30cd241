package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

const (
	// shellProtocol is offered by the page together with its CSRF token, which a URL would leak into logs.
	shellProtocol = "cairn-shell"
	bestShell     = `if command -v bash >/dev/null 2>&1; then exec bash; else exec /bin/sh; fi`
)

// terminalPage starts nothing. Its nonce is for the style sheets that xterm.js makes.
func (v *visit) terminalPage() error {
	s, err := v.theSession()
	if err != nil {
		return err
	}
	nonce := rand.Text()
	v.w.Header().Set("Content-Security-Policy", contentPolicy+" 'nonce-"+nonce+"'")
	return v.showTab("terminal", s, false, nonce)
}

// shell runs one for as long as a WebSocket is open. Binary messages are its input and output.
// A text message to it is an api.TerminalSize, as the first must be, and one from it says how it ended.
func (v *visit) shell() error {
	_, token, _ := strings.Cut(v.r.Header.Get("Sec-WebSocket-Protocol"), ",")
	if err := v.checkCSRF(strings.TrimSpace(token)); err != nil {
		return err
	}
	s, err := v.theSession()
	if err != nil {
		return err
	}
	// This also refuses an Origin that is not the console's.
	conn, err := websocket.Accept(v.w, v.r, &websocket.AcceptOptions{Subprotocols: []string{shellProtocol}})
	if err != nil {
		return nil // it has answered
	}
	conn.SetReadLimit(api.MaxInputBytes)
	ctx, cancel := v.whileSignedIn()
	defer cancel()
	code, err := v.runShell(ctx, conn, s.ID)
	ending := fmt.Sprintf("The shell exited with code %d.", code)
	if err != nil {
		ending = "The shell ended: " + err.Error()
	}
	// The browser may have gone.
	_ = conn.Write(ctx, websocket.MessageText, []byte(ending))
	_ = conn.Close(websocket.StatusNormalClosure, "")
	return nil
}

func (v *visit) runShell(signedIn context.Context, conn *websocket.Conn, session string) (exitCode int, _ error) {
	ctx, cancel := context.WithCancelCause(signedIn)
	defer cancel(nil)
	var size api.TerminalSize
	_, first, err := conn.Read(ctx)
	if err == nil {
		err = json.Unmarshal(first, &size)
	}
	if err != nil {
		return 0, api.Errorf(api.CodeInvalid, "the page did not give the terminal's size")
	}
	command, err := v.api.StartCommand(ctx, session, api.CommandCreate{
		Command: []string{"/bin/sh", "-c", bestShell}, Env: map[string]string{"TERM": "xterm-256color"}, Stdin: true, Terminal: &size,
		// No sign-in lasts longer, and nothing else ends the shell of a hostd that was killed.
		Timeout: api.Duration(access.SignInLife.String()),
	})
	if err != nil {
		return 0, err
	}
	v.Shells.ends.Store(v, func() { v.endShell(session, command.ID) })
	defer v.Shells.ends.Delete(v)
	typed := newTypeahead(ctx)
	go func() {
		// A read whose context ends closes the connection, before the ending could be told.
		cancel(typed.fill(signedIn, conn, func(size api.TerminalSize) {
			_ = v.api.Resize(ctx, session, command.ID, size) // it keeps the size that it had
		}))
	}()
	exitCode, err = v.api.Attach(ctx, session, command.ID, client.Stdio{In: typed, Out: screen{signedIn, conn}})
	if err != nil {
		v.endShell(session, command.ID)
		err = cmp.Or(context.Cause(ctx), err)
	}
	return exitCode, err
}

// endShell acts as the session, since the sign-in that began the shell may have ended.
func (v *visit) endShell(session, id string) {
	token := access.SessionToken(v.Guard.Key, v.Who.Project, session)
	if c, err := client.New(client.Config{Endpoint: innerEndpoint, Token: token, Transport: v.Transport}); err == nil {
		c.Abandon(v.ctx, session, id)
	}
}

type screen struct {
	ctx  context.Context
	conn *websocket.Conn
}

func (s screen) Write(p []byte) (int, error) {
	return len(p), s.conn.Write(s.ctx, websocket.MessageBinary, p)
}
