package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/netutil"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/sso"
)

func (c Config) validateOIDC() error {
	if c.OIDC.Issuer != "" && c.Listen == "" {
		return errors.New("--oidc-issuer needs --listen, since the provider must know where to send people back to")
	}
	return nil
}

// consoleSite serves the console on --listen, or else on loopback from when a link is first asked for.
type consoleSite struct {
	handler http.Handler
	// inner is not the socket, so every request on it needs a token.
	inner  *pipes
	shells *console.Shells
	log    *slog.Logger

	mu       sync.Mutex
	address  string
	loopback *http.Server
}

func (d *daemon) newConsole(provider *sso.Provider) *consoleSite {
	inner, shells := newPipes(), new(console.Shells)
	handler := console.New(console.Config{
		Transport: inner.transport(), Guard: access.Guard{Catalog: d.Catalog, Key: d.Key}, Provider: provider, Shells: shells, Log: d.Log,
	})
	return &consoleSite{handler: handler, inner: inner, shells: shells, log: d.Log, address: d.Info.Endpoint}
}

// join adds the console to what server offers over TLS, and returns a listener that server must also serve.
func (c *consoleSite) join(server *http.Server) net.Listener {
	routes := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil && strings.HasPrefix(r.URL.Path+"/", api.ConsolePath) {
			c.handler.ServeHTTP(w, r)
		} else {
			routes.ServeHTTP(w, r)
		}
	})
	c.loopback = serverLike(server, c.handler)
	return c.inner
}

func (c *consoleSite) origin() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.address != "" {
		return c.address, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("open a port on loopback for the console: %w", err)
	}
	c.address = "http://" + listener.Addr().String()
	c.log.Info("serving the console", "address", c.address)
	go func() {
		if err := c.loopback.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			c.log.Error("the console has stopped", "error", err)
		}
	}()
	return c.address, nil
}

func (c *consoleSite) close() { c.loopback.Close() }
