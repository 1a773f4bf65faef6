// Package pathfilter applies the API's include and exclude patterns, on the server and in the client alike.
package pathfilter

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/tools/gitignore"
	"github.com/berth/berth/pkg/api"
)

const maxPatternBytes = 64 << 10

// A Filter judges paths that are relative to where a walk starts. The zero Filter keeps everything.
type Filter struct{ include, exclude gitignore.List }

// New compiles a filter.
func New(patterns api.Filter) (*Filter, error) {
	f, size := &Filter{}, 0
	for list, texts := range map[*gitignore.List][]api.Text{&f.include: patterns.Include, &f.exclude: patterns.Exclude} {
		for _, text := range texts {
			if size += len(text); size > maxPatternBytes {
				return nil, &api.Error{Code: api.CodeTooLarge, Message: fmt.Sprintf("the patterns are over the limit of %d bytes", maxPatternBytes)}
			}
			pattern := string(text)
			if strings.HasPrefix(pattern, "./") {
				pattern = pattern[1:]
			}
			if pattern == "" || gitignore.Compile(pattern, gitignore.Pathname).Malformed() {
				return nil, &api.Error{Code: api.CodeInvalidRequest, Message: fmt.Sprintf("the pattern %.200q is malformed", text)}
			}
			list.Patterns = append(list.Patterns, gitignore.NewPattern(pattern, 0))
		}
	}
	return f, nil
}

func matches(list *gitignore.List, path string, isDir bool) bool {
	return gitignore.Stack{list}.Match(path, isDir, func() {}).Ignores()
}

// Excludes reports whether a walk should neither list nor enter a path.
func (f *Filter) Excludes(path string, isDir bool) bool { return matches(&f.exclude, path, isDir) }

// Includes reports whether a walk should list a path that it has come to.
func (f *Filter) Includes(path string, isDir bool) bool {
	return len(f.include.Patterns) == 0 || matches(&f.include, path, isDir)
}

// Hides is Excludes for a path that was not reached by a walk, and so may lie in an excluded directory.
func (f *Filter) Hides(path string, isDir bool) bool {
	for i := range len(path) {
		if path[i] == '/' && f.Excludes(path[:i], true) {
			return true
		}
	}
	return f.Excludes(path, isDir)
}
