package cluster

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

const dialTimeout = 5 * time.Second

// peers is mutual TLS between hosts. Its authority is derived from the cluster
// key, so holding that key is what makes a host a member, and there are no
// certificates to hand out.
type peers struct {
	tls       *tls.Config
	transport *http.Transport
}

type addressKey struct{}

func newPeers(key *keyring.Key, hostID string) (peers, error) {
	secret := ed25519.NewKeyFromSeed(key.Derive("peer authority"))
	// Validity is unbounded, so that no clock can split the cluster.
	from, until := time.Unix(0, 0), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Cairn hosts"}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, authority, authority, secret.Public(), secret)
	if err != nil {
		return peers{}, err
	}
	if authority, err = x509.ParseCertificate(der); err != nil {
		return peers{}, err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return peers{}, err
	}
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		DNSNames: []string{peerName(hostID)}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority, public, secret)
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: private}},
		RootCAs:      roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
	}
	// Keep-alives end a stream whose host has gone silent.
	dialer := net.Dialer{Timeout: dialTimeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 5 * time.Second, Count: 3}}
	return peers{tls: config, transport: &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, network, ctx.Value(addressKey{}).(string))
		},
		TLSClientConfig: config, TLSHandshakeTimeout: dialTimeout,
		DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
	}}, err
}

// peerName is in a host's certificate, so an address that has passed to another host fails.
func peerName(hostID string) string { return strings.ReplaceAll(hostID, "_", "-") }

// Accept returns a listener that lets in only the cluster's hosts.
func (p peers) Accept(inner net.Listener) net.Listener { return tls.NewListener(inner, p.tls) }

// Aim returns a copy of r that RoundTrip sends to a host.
func Aim(r *http.Request, to api.Host) *http.Request {
	r = r.Clone(context.WithValue(r.Context(), addressKey{}, to.PeerAddress))
	r.URL.Scheme, r.URL.Host, r.Host = "https", peerName(to.ID), ""
	return r
}

// RoundTrip sends a request that came from Aim.
func (p peers) RoundTrip(r *http.Request) (*http.Response, error) { return p.transport.RoundTrip(r) }

// Call posts JSON to a host, and decodes its answer.
func (p peers) Call(ctx context.Context, to api.Host, path string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := p.RoundTrip(Aim(req, to))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", resp.Status)
	}
	return json.NewDecoder(resp.Body).Decode(out)
}
