package gateway

import (
	"crypto/tls"
	"net"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/ca"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// guestTLS returns the settings with which guests' connections are ended.
func guestTLS(authority *ca.Authority) *tls.Config {
	with := func(issue func(host string) (*tls.Certificate, error)) *tls.Config {
		return &tls.Config{
			MinVersion: tls.VersionTLS12,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				return issue(hello.Conn.(*sniffed).name)
			},
			// The order is of preference. A connection of its own tells more about an answer than a stream does.
			NextProtos: []string{"http/1.1", "h2"},
			// A short answer is then one record, which a client reads whole or not at all.
			DynamicRecordSizingDisabled: true,
		}
	}
	// BusyBox's wget names no signature algorithm, and Go will not assume SHA-1.
	// RSA key exchange needs no signature. Its lack of forward secrecy costs
	// nothing on a link that never leaves the host.
	usual, unsigned := with(authority.Issue), with(authority.IssueRSA)
	unsigned.CipherSuites = []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}
	usual.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if len(hello.SignatureSchemes) == 0 {
			return unsigned, nil
		}
		return usual, nil
	}
	return usual
}

// endTLS shakes hands with the guest, and logs a failure.
func (p *Port) endTLS(conn *sniffed) (net.Conn, error) {
	server := tls.Server(conn, p.g.tls)
	if err := server.HandshakeContext(p.gate.Ctx); err != nil {
		p.gate.Note(api.EgressEntry{Host: conn.hostPort(), Verdict: gate.VerdictHandshake})
		return nil, err
	}
	return server, nil
}
