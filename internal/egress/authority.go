package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"time"
)

// An authority signs the certificates with which the proxy stands in for a host. Each tenant has its own, in the
// worker's memory alone, and only that worker's guests trust it.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	pem         []byte
}

func newSeed() (seed [32]byte) {
	rand.Read(seed[:])
	return seed
}

// Any span will do that holds a guest's clock, which may be off.
var notBefore, notAfter = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2120, 1, 1, 0, 0, 0, 0, time.UTC)

// authority derives a tenant's key from the worker's seed, so that one which left the cache comes back the same.
func (p *Proxy) authority(tenant string) *authority {
	if known, ok := p.authorities.Get(tenant); ok {
		return known
	}
	a, derive := &authority{}, hmac.New(sha256.New, p.seed[:])
	for a.key == nil { // One number in four billion is no key.
		derive.Write([]byte(tenant + "\x00"))
		a.key, _ = ecdsa.ParseRawPrivateKey(elliptic.P256(), derive.Sum(nil))
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Berth egress proxy"}, NotBefore: notBefore, NotAfter: notAfter,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der := must(x509.CreateCertificate(nil, template, template, a.key.Public(), a.key)) // Without randomness, the signature too is always the same.
	a.certificate, a.pem = must(x509.ParseCertificate(der)), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	p.authorities.Put(tenant, a, 1)
	return a
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Roots returns the PEM certificate that a tenant's guests must trust.
func (p *Proxy) Roots(tenant string) []byte { return p.authority(tenant).pem }

func (a *authority) issue(host string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Berth"}}, NotBefore: notBefore, NotAfter: notAfter, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
