package policy

import (
	"path"
	"slices"
	"strings"
)

// Regenerates reports whether the last writer of a path wins, instead of conflicting.
func (d Decision) Regenerates(file string) bool {
	names := strings.Split(file, "/")
	for _, pattern := range d.Regenerated {
		globs := strings.Split(strings.Trim(pattern, "/"), "/")
		for start := 0; start+len(globs) <= len(names); start++ {
			if slices.EqualFunc(globs, names[start:start+len(globs)], matches) {
				return true
			}
		}
	}
	return false
}

func matches(glob, name string) bool {
	matched, _ := path.Match(glob, name)
	return matched
}
