package daemon

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"golang.org/x/net/netutil"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pemfile"
)

// E2BConfig is the flags for the E2B-compatible API.
type E2BConfig struct {
	Listen, TLSCert, TLSKey string
}

// exposed reports whether other machines could reach it.
func (c E2BConfig) exposed() bool {
	host, _, _ := net.SplitHostPort(c.Listen)
	return c.Listen != "" && host != "localhost" && !net.ParseIP(host).IsLoopback()
}

func (c E2BConfig) validate() error {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil && c.Listen != "" {
		return fmt.Errorf("--e2b-listen %q is not HOST:PORT or :PORT", c.Listen)
	}
	if (c.TLSCert == "") != (c.TLSKey == "") || (c.TLSCert != "" && c.Listen == "") {
		return errors.New("--e2b-tls-cert and --e2b-tls-key go together, and with --e2b-listen")
	}
	if c.exposed() && c.TLSCert == "" {
		return fmt.Errorf("--e2b-listen %s would send tokens in the clear: use a loopback address, or give --e2b-tls-cert and --e2b-tls-key", c.Listen)
	}
	return nil
}

// listen returns nil if the API was not asked for.
func (c E2BConfig) listen() (net.Listener, error) {
	if c.Listen == "" {
		return nil, nil
	}
	var secure *tls.Config
	if c.TLSCert != "" {
		cert, err := pemfile.KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, err
		}
		secure = &tls.Config{Certificates: []tls.Certificate{*cert}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("--e2b-listen: %w", err)
	}
	listener = netutil.LimitListener(listener, maxConnections)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil
}

// e2bServer returns a server with the limits of api, and the listener on which api must
// serve it. That is in memory and is not the socket, so every request on it needs a token.
func (d *daemon) e2bServer(api *http.Server) (*http.Server, net.Listener) {
	inner := newPipes()
	return serverLike(api, e2b.New(sandbox.Cairn{Transport: inner.transport(), Key: d.Key}, d.Catalog, d.Log)), inner
}

func serverLike(api *http.Server, handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: api.ReadHeaderTimeout, IdleTimeout: api.IdleTimeout, MaxHeaderBytes: api.MaxHeaderBytes, ErrorLog: api.ErrorLog,
	}
}
