package egress

import (
	"net/netip"
	"strings"
	"testing"
)

func TestAddressClasses(t *testing.T) {
	own := prefixes("8.8.4.4/32")
	for class, addresses := range map[string]string{
		"":                 "8.8.8.8 1.1.1.1 172.15.255.255 172.32.0.0 100.63.255.255 223.255.255.255 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808",
		"a loopback":       "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1",
		"a private":        "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fc00::1 fdff::1 ::ffff:10.0.0.1",
		"a link-local":     "169.254.0.1 fe80::1 fe80::1%eth0",
		"a metadata":       "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fd00:ec2::254 100.100.100.200 168.63.129.16",
		"a reserved":       "0.0.0.0 0.1.2.3 :: ::127.0.0.1 224.0.0.1 255.255.255.255 198.18.0.1 ff02::1 2002:7f00:1:: 2001::1 fec0::1 64:ff9b:1::1",
		"the worker's own": "8.8.4.4",
	} {
		for _, address := range strings.Fields(addresses) {
			if got := closedClass(netip.MustParseAddr(address), own, nil); got != class {
				t.Errorf("%s is %q, want %q", address, got, class)
			}
		}
	}
}

func TestPolicyOpensOnlyWhatItNames(t *testing.T) {
	opened := must(ParseNetworks([]string{"10.1.0.0/16", "127.0.0.2", "169.254.0.0/16", "100.100.100.200"}))
	for address, open := range map[string]bool{
		"10.1.2.3": true, "::ffff:10.1.2.3": true, "10.2.0.1": false, "127.0.0.2": true, "127.0.0.1": false,
		"169.254.1.1": true, "169.254.169.254": false, "100.100.100.200": true,
	} {
		if class := closedClass(netip.MustParseAddr(address), nil, opened); (class == "") != open {
			t.Errorf("%s is %q", address, class)
		}
	}
	if _, err := ParseNetworks([]string{"registry.internal"}); err == nil {
		t.Error("a name was taken for a range")
	}
}
