package client

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pemfile"
)

// The variables that FromEnv reads.
const (
	EnvEndpoint = "CAIRN_ENDPOINT"
	EnvToken    = "CAIRN_TOKEN"
	EnvCACert   = "CAIRN_CA_CERT"
	EnvProject  = "CAIRN_PROJECT"
)

// DefaultEndpoint is the local hostd.
const DefaultEndpoint = "unix://" + api.DefaultSocket

// Config says which hostd to call, and as whom. Its zero value is the local
// socket and the default project.
type Config struct {
	// Endpoint is unix:///PATH or https://HOST:PORT. Plain http is accepted for
	// loopback only, where a tunnel may end.
	Endpoint string
	Token    string
	// CACert is PEM text or the path of a PEM file. It replaces the system's roots.
	CACert  string
	Project string

	UserAgent string
	// Transport, if set, carries every request. It lets many short-lived clients share connections.
	Transport http.RoundTripper
	// Trace, if set, hears of each finished call.
	Trace func(context.Context, Call)
}

// Call describes a finished request. It holds no body and no credential.
type Call struct {
	Method, Path string
	// Status is 0 if no answer came.
	Status   int
	Attempts int
	Elapsed  time.Duration
}

// FromEnv returns the configuration in the CAIRN_* variables.
func FromEnv() Config { return Config{}.OrEnv() }

// OrEnv fills in c's empty settings from the CAIRN_* variables.
func (c Config) OrEnv() Config {
	c.Endpoint = cmp.Or(c.Endpoint, os.Getenv(EnvEndpoint))
	c.Token = cmp.Or(c.Token, os.Getenv(EnvToken))
	c.CACert = cmp.Or(c.CACert, os.Getenv(EnvCACert))
	c.Project = cmp.Or(c.Project, os.Getenv(EnvProject))
	return c
}

// clean drops what editors and shells leave around a pasted value.
func clean(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), "\ufeff"))
}

// parseEndpoint returns the URL that paths are added to, and the socket's
// path if the endpoint is one.
func parseEndpoint(endpoint string) (base, socket string, err error) {
	if path, ok := strings.CutPrefix(endpoint, "unix://"); ok {
		if !strings.HasPrefix(path, "/") {
			return "", "", fmt.Errorf("%q needs an absolute path, as in %s", endpoint, DefaultEndpoint)
		}
		return "http://hostd", path, nil
	}
	u, err := url.Parse(endpoint)
	switch {
	case strings.Contains(endpoint, "@"):
		return "", "", errors.New("cannot hold a user or a password: give a token instead")
	case err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http"):
		return "", "", fmt.Errorf("%q is neither unix:///PATH nor https://HOST:PORT", endpoint)
	case strings.ContainsAny(endpoint, "?#"):
		return "", "", fmt.Errorf("%q cannot have a query or a fragment", endpoint)
	case u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return "", "", fmt.Errorf("%q would send tokens and secrets in the clear: use https", endpoint)
	}
	return u.String(), "", nil
}

// parseRoots returns nil, which means the system's roots, for no CA.
func parseRoots(ca string) (*x509.CertPool, error) {
	if ca == "" {
		return nil, nil
	}
	if !strings.Contains(ca, "-----BEGIN") {
		text, err := pemfile.Read(ca)
		if err != nil {
			return nil, fmt.Errorf("is neither PEM text nor a readable file: %w", err)
		}
		ca = clean(string(text))
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(ca)) {
		return nil, errors.New("holds no PEM certificate")
	}
	return roots, nil
}
