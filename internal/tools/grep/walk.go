package grep

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/glob"
	"github.com/berth/berth/internal/view"
)

const bytesPerEntry = 256

// A filter is a list of --include and --exclude options.
type filter []rule

type rule struct {
	pattern *glob.Pattern
	include bool
}

func (g *grep) rule(pattern string, include bool) rule {
	g.Need(!g.Bytes || !strings.ContainsAny(pattern, "?["), "with the pattern "+pattern)
	return rule{g.Glob(pattern, 0), include}
}

// excludes lets the last rule that matches decide. A rule may match what follows any slash.
func (f filter) excludes(name string) bool {
	for _, rule := range slices.Backward(f) {
		for rest, more := name, true; more; _, rest, more = strings.Cut(rest, "/") {
			if (rest == name || !strings.HasPrefix(rest, "/")) && rule.pattern.Match(rest) {
				return !rule.include
			}
		}
	}
	return len(f) > 0 && f[0].include
}

func trimSlashes(name string) string {
	if trimmed := strings.TrimRight(name, "/"); trimmed != "" {
		return trimmed
	}
	return name
}

func (g *grep) operand(name string) {
	in, err := g.OpenAny(name)
	if err != nil {
		g.trouble(name, err)
		return
	}
	defer in.Close()
	switch {
	case name == "-":
		g.search(in, g.label)
	case !in.Info.IsDir():
		if !g.files.excludes(name) && (in.Regular() || !g.skipDevices) {
			g.search(in, name)
		}
	case g.dirs.excludes(name) || g.skipDirs:
	case g.recursive:
		g.names = !g.noNames
		g.walk(name, strings.TrimRight(name, "/")+"/", nil)
	default:
		g.search(in, name)
	}
}

// walk searches a directory, whose entries are shown after prefix. The view bounds the length
// of a path, and so the depth.
func (g *grep) walk(dir, prefix string, ancestors []string) {
	g.Check()
	if g.followAll {
		info, _ := g.FS.Stat(dir)
		if slices.Contains(ancestors, info.Path) {
			if !g.silent {
				g.Warnf("%s: warning: recursive directory loop", dir)
			}
			return
		}
		ancestors = append(ancestors, info.Path)
	}
	entries, err := g.FS.ReadDir(dir)
	if err != nil {
		g.Check()
		g.Decline("on the directory %s (%v)", dir, err)
	}
	size := int64(len(entries)) * int64(bytesPerEntry+len(prefix))
	g.Charge(size)
	defer g.Release(size)
	for _, entry := range entries {
		g.entry(entry, prefix+entry.Name, ancestors)
	}
}

func (g *grep) entry(info view.Info, path string, ancestors []string) {
	g.Check()
	name := info.Name
	if info.Kind == view.KindSymlink && g.followAll {
		var err error
		if info, err = g.FS.Stat(path); err != nil {
			if !g.files.excludes(name) {
				g.trouble(path, err)
			}
			return
		}
		g.Need(info.IsDir() || info.Kind == view.KindFile, "-R on a link to a device")
	}
	if info.IsDir() && !g.dirs.excludes(name) {
		g.walk(path, path+"/", ancestors)
	} else if info.Kind == view.KindFile && !g.files.excludes(name) {
		in, err := g.OpenFile(path)
		if err != nil {
			g.trouble(path, err)
			return
		}
		defer in.Close()
		g.search(in, path)
	}
}
