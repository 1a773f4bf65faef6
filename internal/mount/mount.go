// Package mount shows prefixes of S3 buckets as read-only directories below /mnt.
//
// Mounts lie outside /workspace, so no commit, export or merge has to know of them. A workspace keeps only
// their names and sources, in its labels.
package mount

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Root is the directory that holds a job's mounts.
	Root = "/mnt"
	// LabelPrefix and a mount's name are the key of the label whose value is its source.
	LabelPrefix = "mount."

	scheme = "s3://"
	// These are S3's limit and Linux's.
	maxKeyBytes  = 1024
	maxNameBytes = 255
)

var (
	validName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	validBucket = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
)

// A Set gives the source of each mount by its name. A source is s3://BUCKET/ or s3://BUCKET/PREFIX/, and has no other
// spelling, so policy can compare sources as text.
type Set map[string]string

// FromLabels returns the mounts that labels name. It is nil if there are none.
func FromLabels(labels map[string]string) (set Set, _ error) {
	for key, value := range labels {
		name, isMount := strings.CutPrefix(key, LabelPrefix)
		if !isMount || value == "" {
			continue
		} else if !validName.MatchString(name) {
			return nil, fmt.Errorf("invalid mount name %.80q: use up to 64 letters, digits, dots, dashes and underscores", name)
		}
		source := strings.TrimSuffix(value, "/") + "/"
		bucket, prefix := split(source)
		if !strings.HasPrefix(source, scheme) || !validBucket.MatchString(bucket) || !validPrefix(prefix) {
			return nil, fmt.Errorf("invalid source %.200q of the mount %s: use s3://BUCKET or s3://BUCKET/PREFIX, with no empty name, . or .. in it", value, name)
		}
		if set == nil {
			set = Set{}
		}
		set[name] = source
	}
	return set, nil
}

// Any reports whether labels name a mount.
func Any(labels map[string]string) bool {
	for key := range labels {
		if strings.HasPrefix(key, LabelPrefix) {
			return true
		}
	}
	return false
}

func split(url string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(url, scheme), "/")
	return bucket, key
}

func validPrefix(prefix string) bool {
	if prefix == "" {
		return true
	}
	for name := range strings.SplitSeq(prefix[:len(prefix)-1], "/") {
		if !isFileName(name) {
			return false
		}
	}
	// Some services read a backslash as a slash, which would hide a ".." from policy.
	return len(prefix) < maxKeyBytes && !strings.ContainsFunc(prefix, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}

// isFileName reports whether both a directory and a key can hold a name.
func isFileName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxNameBytes && !strings.ContainsAny(name, "/\x00") && utf8.ValidString(name)
}
