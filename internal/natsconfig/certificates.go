package natsconfig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

const year = 365 * 24 * time.Hour

func newAuthority() (string, error) {
	return certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Berth NATS authority"}, IsCA: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, 20*year, nil)
}

// issue returns a server's certificate and key. It is a client too, of the other servers.
func issue(authority, host string) (string, error) {
	signer, err := tls.X509KeyPair([]byte(authority), []byte(authority))
	if err != nil {
		return "", err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Berth"}}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	return certify(template, 2*year, &signer)
}

// certify returns a new key and its certificate, in PEM. Without a signer, it signs itself.
func certify(template *x509.Certificate, lifetime time.Duration, signer *tls.Certificate) (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-24*time.Hour), time.Now().Add(lifetime), true
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return "", err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), err
}

func certificateOf(pair string) string {
	block, _ := pem.Decode([]byte(pair))
	if block == nil {
		return ""
	}
	return string(pem.EncodeToMemory(block))
}
