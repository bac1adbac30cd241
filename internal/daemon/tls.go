package daemon

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/net/netutil"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pemfile"
)

// maxConnections keeps callers with no token from using up hostd's descriptors.
const maxConnections = 4096

// listenTLS opens --listen, and says in info how to reach it.
func listenTLS(config Config, info *api.Info) (net.Listener, error) {
	host, _, err := net.SplitHostPort(config.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %q is not HOST:PORT or :PORT", config.Listen)
	}
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		if host, err = os.Hostname(); err != nil {
			return nil, err
		}
	}
	certPath, keyPath := cmp.Or(config.TLSCert, config.path("tls.crt")), cmp.Or(config.TLSKey, config.path("tls.key"))
	if _, err := os.Stat(certPath); config.TLSCert == "" && errors.Is(err, fs.ErrNotExist) {
		if err := makeCertificate(certPath, keyPath, host); err != nil {
			return nil, fmt.Errorf("make a certificate for --listen: %w", err)
		}
	}
	cert, err := pemfile.KeyPair(certPath, keyPath)
	if err != nil {
		return nil, err
	}
	if config.TLSCert == "" {
		if cert.Leaf.VerifyHostname(host) != nil {
			return nil, fmt.Errorf("%s was not made for %s: delete it to have a new one made, and give that to the clients", certPath, host)
		}
		info.CACert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Leaf.Raw}))
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	info.Endpoint = "https://" + net.JoinHostPort(host, port)
	return tls.NewListener(netutil.LimitListener(listener, maxConnections), &tls.Config{Certificates: []tls.Certificate{*cert}, MinVersion: tls.VersionTLS12}), nil
}

// makeCertificate signs its own certificate for host and for this machine's
// addresses. It cannot sign others, so trusting it trusts only this hostd.
func makeCertificate(certPath, keyPath, host string) error {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Cairn hostd"},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames: []string{"localhost"},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = append(template.IPAddresses, ip)
	} else {
		template.DNSNames = append(template.DNSNames, host)
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			template.IPAddresses = append(template.IPAddresses, network.IP)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	if err := renameio.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600); err != nil {
		return err
	}
	return renameio.WriteFile(certPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o644)
}
