// Package ca is the certificate authority with which the gateway ends guests'
// TLS. There is one for the whole cluster. Every snapshot has it built in, so it
// never expires.
package ca

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

const (
	recordKey = "gateway/ca"
	// A guest's clock may be behind, as it is while a template is built.
	backdate     = 30 * 24 * time.Hour
	leafLifetime = 90 * 24 * time.Hour
)

// record holds the certificate in DER, and the key in PKCS #8, sealed by the
// cluster key with recordKey as the context.
type record struct {
	Certificate []byte `json:"certificate"`
	SealedKey   []byte `json:"sealed_key"`
}

// Authority issues certificates. It is safe for concurrent use.
type Authority struct {
	cert    *x509.Certificate
	key     any
	leafKey *ecdsa.PrivateKey
	// rsaKey is slow to make, and seldom needed.
	rsaKey func() (*rsa.PrivateKey, error)
	leaves *lru.Cache[leafID, *tls.Certificate]
}

type leafID struct {
	host string
	key  crypto.Signer
}

// Load returns the cluster's authority, which it makes on first use.
func Load(ctx context.Context, c *catalog.Catalog, key *keyring.Key) (*Authority, error) {
	r, err := generate(key)
	if err != nil {
		return nil, err
	}
	if err := catalog.LoadOrSave(ctx, c, recordKey, &r); err != nil {
		return nil, err
	}
	a := &Authority{rsaKey: sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })}
	plain, err := key.Open(recordKey, r.SealedKey)
	if err != nil {
		return nil, fmt.Errorf("open the gateway's CA key: %w", err)
	}
	a.key, err = x509.ParsePKCS8PrivateKey(plain)
	if err != nil {
		return nil, fmt.Errorf("read the gateway's CA key: %w", err)
	}
	a.cert, err = x509.ParseCertificate(r.Certificate)
	if err != nil {
		return nil, fmt.Errorf("read the gateway's CA certificate: %w", err)
	}
	a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	a.leaves, err = lru.New[leafID, *tls.Certificate](1024)
	return a, err
}

func generate(key *keyring.Key) (record, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return record{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Cairn gateway " + key.ID()},
		NotBefore: time.Unix(0, 0),
		// RFC 5280 reserves this date for a certificate that does not expire.
		NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return record{}, err
	}
	plain, err := x509.MarshalPKCS8PrivateKey(private)
	return record{Certificate: der, SealedKey: key.Seal(recordKey, plain)}, err
}

// PEM returns the certificate that guests must trust.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.cert.Raw})
}

// Issue returns a server certificate for a name or an IP address.
func (a *Authority) Issue(host string) (*tls.Certificate, error) {
	return a.issue(host, a.leafKey, x509.KeyUsageDigitalSignature)
}

// IssueRSA is Issue for RSA key exchange.
func (a *Authority) IssueRSA(host string) (*tls.Certificate, error) {
	key, err := a.rsaKey()
	if err != nil {
		return nil, err
	}
	return a.issue(host, key, x509.KeyUsageKeyEncipherment)
}

func (a *Authority) issue(host string, key crypto.Signer, usage x509.KeyUsage) (*tls.Certificate, error) {
	if leaf, ok := a.leaves.Get(leafID{host, key}); ok && time.Until(leaf.Leaf.NotAfter) > leafLifetime/2 {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: host[:min(len(host), 64)]},
		NotBefore:   time.Now().Add(-backdate),
		NotAfter:    time.Now().Add(leafLifetime),
		KeyUsage:    usage,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: template}
	a.leaves.Add(leafID{host, key}, leaf)
	return leaf, nil
}
