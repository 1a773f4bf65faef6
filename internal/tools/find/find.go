// Package find is GNU find.
package find

import (
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/walk"
)

// A predicate tests a file, or acts on it.
type predicate func(*walk.Entry) bool

type finder struct {
	*proc.Proc
	walker walk.Walker
	start  time.Time
	status int

	// args is what is left of the expression.
	args []string
	// previous is the last primary or operator that was read.
	previous string
	nesting  int
	syntax   regex.Syntax

	minDepth, maxDepth int
	// depthFirst is -depth. hasAction says that the expression needs no -print.
	depthFirst, hasAction, hasPrune, hasDelete bool

	expression predicate
	root       string
	pruned     bool
	// spawned says that a command has run, and may have changed any file.
	spawned bool
	batches []*batch
}

// Main searches directory trees.
func Main(p *proc.Proc) int {
	f := &finder{Proc: p, start: time.Now(), args: p.Args[1:], maxDepth: -1, syntax: regex.Emacs}
	f.walker = walk.Walker{Proc: p, Enter: f.enter, Leave: f.leave, Fail: f.fail, Loop: f.loop}
	if _, set := p.LookupEnv("POSIXLY_CORRECT"); set {
		p.Decline("with POSIXLY_CORRECT")
	}
	p.CheckLocale(false)
	roots := f.parseRoots()
	f.parseExpression()
	for _, root := range roots {
		if f.root = root; !f.walker.Stopped {
			f.walker.Walk(root)
		}
	}
	for _, b := range f.batches {
		f.runBatch(b)
	}
	return f.status
}

func (f *finder) parseRoots() (roots []string) {
	followings := map[string]walk.Following{"-P": walk.Never, "-H": walk.Roots, "-L": walk.Always}
	for len(f.args) > 0 {
		follow, ok := followings[f.args[0]]
		if !ok {
			break
		}
		f.walker.Follow, f.args = follow, f.args[1:]
	}
	f.accept("--")
	for len(f.args) > 0 && !startsExpression(f.args[0]) {
		roots, f.args = append(roots, f.args[0]), f.args[1:]
	}
	if len(roots) == 0 {
		return []string{"."}
	}
	return roots
}

func startsExpression(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' || arg == "(" || arg == "!"
}

func (f *finder) enter(e *walk.Entry) (descend bool) {
	meta.Stored(f.Proc, e.Info)
	f.refresh(e)
	descend = e.IsDir() && e.Depth != f.maxDepth
	if f.pruned = false; !f.depthFirst || !descend {
		f.evaluate(e)
	}
	return descend && !f.pruned
}

func (f *finder) leave(e *walk.Entry) {
	if f.depthFirst {
		f.evaluate(e)
	}
}

func (f *finder) evaluate(e *walk.Entry) {
	if e.Depth >= f.minDepth {
		f.expression(e)
	}
}

// refresh looks at a file again if a command may have changed it. Whether GNU would notice
// that it has gone depends on the order in which it looks.
func (f *finder) refresh(e *walk.Entry) {
	if !f.spawned {
		return
	}
	info, err := f.FS.Lstat(e.Path)
	if err != nil || info.Kind != e.Kind {
		f.Decline("with a command that removes files ahead of the search")
	}
	info.Name = e.Name
	e.Info = info
}

func (f *finder) fail(shown string, err error) {
	f.Errorf("%s: %v", f.Quote(shown), err)
	f.status = 1
}

func (f *finder) loop(e, ancestor *walk.Entry) {
	f.Errorf("File system loop detected; %s is part of the same file system loop as %s.", f.Quote(e.Shown), f.Quote(ancestor.Shown))
	f.status = 1
}

// baseName is what -name sees.
func baseName(e *walk.Entry) string {
	if e.Depth > 0 {
		return e.Name
	}
	return walk.Base(e.Shown)
}

// dirName is what precedes a file's name in its path, as %h prints it.
func dirName(e *walk.Entry) string {
	path := strings.TrimRight(e.Shown, "/")
	if slash := strings.LastIndexByte(path, '/'); slash >= 0 {
		return path[:slash]
	}
	return "."
}
