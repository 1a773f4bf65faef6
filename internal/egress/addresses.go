package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// The ranges that are not the public Internet, the narrower first. Cloud metadata services lie in the link-local,
// shared and private ones, but for Azure's.
var closedRanges = []struct {
	class  string
	ranges []netip.Prefix
}{
	{"a loopback", prefixes("127.0.0.0/8 ::1/128")},
	{"a metadata", prefixes("169.254.169.254/32 169.254.170.2/32 100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 fd00:ec2::254/128")},
	{"a link-local", prefixes("169.254.0.0/16 fe80::/10")},
	{"a private", prefixes("10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7")},
	{"a reserved", prefixes("0.0.0.0/8 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 " +
		"2001::/23 2001:db8::/32 2002::/16 3fff::/20")},
}

var (
	publicIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(list string) (all []netip.Prefix) {
	for _, text := range strings.Fields(list) {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// plain returns the IPv4 address that an IPv6 one only wraps.
func plain(address netip.Addr) netip.Addr {
	if address = address.WithZone("").Unmap(); nat64.Contains(address) {
		return netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address
}

func within(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// closedClass says what kind of address one is, with its article, unless it may be dialled: because it is public and
// not among the worker's own, or because policy has opened it. A metadata address is opened only by itself, not by a range.
func closedClass(address netip.Addr, own, opened []netip.Prefix) string {
	address, class := plain(address), ""
	for _, closed := range closedRanges {
		if class == "" && within(closed.ranges, address) {
			class = closed.class
		}
	}
	switch {
	case class == "a metadata":
		opened = slices.DeleteFunc(slices.Clone(opened), func(prefix netip.Prefix) bool { return !prefix.IsSingleIP() })
	case class != "":
	case !address.Is4() && !publicIPv6.Contains(address):
		class = "a reserved"
	case within(own, address):
		class = "the worker's own"
	}
	if within(opened, address) {
		return ""
	}
	return class
}

// ownAddresses returns those of this host's interfaces, at which its other services listen.
func ownAddresses() (own []netip.Prefix) {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, netip.PrefixFrom(prefix.Addr(), prefix.Addr().BitLen()))
		}
	}
	return own
}

// ParseNetworks reads addresses and ranges, as policy gives them.
func ParseNetworks(texts []string) (networks []netip.Prefix, _ error) {
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			prefix = netip.PrefixFrom(plain(address), plain(address).BitLen())
		} else if err != nil {
			return nil, fmt.Errorf("policy's private_networks holds %.80q, which is neither an address nor a range such as 10.0.0.0/8", text)
		}
		networks = append(networks, prefix)
	}
	return networks, nil
}
