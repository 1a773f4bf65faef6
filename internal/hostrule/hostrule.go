// Package hostrule reads the patterns with which jobs ask for hosts and secrets are bound to them:
// a name or an address, "*.name" for all below a name, or "*" for all, each with or without ":port".
package hostrule

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// Label holds the patterns that a workspace asks for, with commas between.
const Label = "net"

// MaxPatterns bounds a list.
const MaxPatterns = 200

// A name's last label starts with a letter, or resolvers would read it as an address in another spelling, such as 0x7f.1.
var validName = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}$`)

// Host returns the one spelling of a name or an address, and reports whether it is either.
func Host(host string) (string, bool) {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String(), address.Zone() == ""
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r > 0x7f }) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return "", false
		}
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return host, len(host) <= 253 && validName.MatchString(host)
}

// Split returns a pattern's two parts. The port is empty where any will do.
func Split(pattern string) (host, port string) {
	if host, port, err := net.SplitHostPort(pattern); err == nil {
		return host, port
	}
	return strings.TrimSuffix(strings.TrimPrefix(pattern, "["), "]"), ""
}

func parse(pattern string) (string, bool) {
	host, port := Split(pattern)
	if host != "*" {
		name, wild := strings.CutPrefix(host, "*.")
		var ok bool
		if host, ok = Host(name); !ok || (wild && !validName.MatchString(host)) {
			return "", false
		} else if wild {
			host = "*." + host
		}
	}
	if port == "" {
		return host, !strings.HasSuffix(pattern, ":") || strings.HasSuffix(pattern, "::")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), err == nil && number > 0
}

// Parse returns patterns in their one spelling, sorted. Each text may hold several, with commas or spaces between.
func Parse(texts ...string) ([]string, error) {
	patterns := []string{}
	for _, text := range strings.Fields(strings.ReplaceAll(strings.Join(texts, " "), ",", " ")) {
		pattern, ok := parse(text)
		if !ok {
			return nil, fmt.Errorf("%.100q is not a host: write it as example.com, *.example.com or example.com:8443, with no scheme or path", text)
		}
		patterns = append(patterns, pattern)
	}
	slices.Sort(patterns)
	if patterns = slices.Compact(patterns); len(patterns) > MaxPatterns {
		return nil, fmt.Errorf("the list of hosts is over the limit of %d", MaxPatterns)
	}
	return patterns, nil
}

// Matches reports whether a pattern from Parse covers a host from Host.
func Matches(pattern, host string, port int) bool {
	wanted, wantedPort := Split(pattern)
	if wantedPort != "" && wantedPort != strconv.Itoa(port) {
		return false
	}
	suffix, wild := strings.CutPrefix(wanted, "*")
	return wanted == host || (wild && strings.HasSuffix(host, suffix))
}
