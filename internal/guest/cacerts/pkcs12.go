package cacerts

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/asn1"
	"fmt"

	"software.sslmate.com/src/go-pkcs12"
)

var friendlyName = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 20}

// addToPKCS12 always returns a store with no password, as a JDK's own is. Java reads
// that whether it is given a password or not.
func addToPKCS12(store, ca []byte) ([]byte, error) {
	certs, err := pkcs12.DecodeTrustStore(store, "")
	if err != nil {
		certs, err = pkcs12.DecodeTrustStore(store, password)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a JKS or PKCS#12 store of CAs with the password %q or none: %w", password, err)
	}
	added, err := x509.ParseCertificate(ca)
	if err != nil {
		return nil, err
	}
	var entries []pkcs12.TrustStoreEntry
	for _, cert := range append(certs, added) {
		_, store, _ = bytes.Cut(store, cert.Raw)
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: cert, FriendlyName: cmp.Or(aliasAt(store), newAlias(cert.Raw))})
	}
	return pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
}

// aliasAt reads the attributes that follow a certificate in a store that is not encrypted.
// The library drops them, but Java is stricter with a root whose alias ends in "[jdk]".
func aliasAt(rest []byte) (alias string) {
	var attributes []struct {
		ID     asn1.ObjectIdentifier
		Values asn1.RawValue
	}
	if _, err := asn1.UnmarshalWithParams(rest, &attributes, "set"); err != nil {
		return ""
	}
	for _, attribute := range attributes {
		if attribute.ID.Equal(friendlyName) {
			_, _ = asn1.Unmarshal(attribute.Values.Bytes, &alias) // the caller names one that has no name
		}
	}
	return alias
}
