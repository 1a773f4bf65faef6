package fileutil

import (
	"fmt"
	"path"
	"strconv"

	"github.com/berth/berth/internal/tools/glob"
	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
)

type measurer struct {
	run
	all, apparent, total bool
	maxDepth             int
	// unit divides sizes, unless human is set: it is then their base.
	unit     int64
	human    bool
	end      *string
	excluded []*glob.Pattern

	// sums holds the grand total, and then the sizes so far of the directories that are being walked.
	sums []int64
	// measured holds the earlier operands. No file is counted twice.
	measured map[string]bool
}

// Du sums the space that files take.
func Du(p *proc.Proc) int {
	m := &measurer{run: run{Proc: p}, sums: []int64{0}, measured: map[string]bool{}}
	walker := walk.Walker{Proc: p, Enter: m.enter, Leave: m.leave, Fail: func(name string, err error) {
		if !m.excludes(name) {
			m.cannot("access", name, err)
		}
	}}
	for _, root := range m.parseOptions() {
		if root == "" {
			m.failf("invalid zero-length file name")
			continue
		}
		walker.Walk(walk.OneSlash(root))
		if info, err := p.FS.Lstat(root); err == nil && !m.excludes(root) {
			m.measured[info.Path] = true
		}
	}
	if m.total {
		m.print(m.sums[0], "total")
	}
	return m.status
}

func (m *measurer) parseOptions() (roots []string) {
	m.maxDepth, m.unit = -1, 1024
	var summarize bool
	scale := func(unit int64, human bool) func() { return func() { m.unit, m.human = unit, human } }
	flags := m.Flags()
	flags.Bool("-a --all", &m.all)
	flags.Bool("-c --total", &m.total)
	flags.Bool("-s --summarize", &summarize)
	flags.Bool("--apparent-size", &m.apparent)
	flags.On("-b --bytes", func() { m.apparent, m.unit, m.human = true, 1, false })
	flags.On("-k", scale(1<<10, false))
	flags.On("-m", scale(1<<20, false))
	flags.On("-h --human-readable", scale(1024, true))
	flags.On("--si", scale(1000, true))
	flags.Value("-d --max-depth", func(depth string) {
		n, err := strconv.ParseUint(depth, 10, 31)
		if m.maxDepth = int(n); err != nil || strconv.Itoa(m.maxDepth) != depth {
			m.Decline("--max-depth=%s", depth)
		}
	})
	flags.Value("--exclude", func(source string) { m.excluded = append(m.excluded, m.Glob(source, 0)) })
	flags.Ignore("-x --one-file-system -P --no-dereference")
	m.end = terminator(flags, "-0 --null")
	roots = flags.Parse(m.Args[1:])
	m.CheckLocale(true)
	meta.DeclineSettings(m.Proc, "DU_BLOCK_SIZE")
	if summarize {
		if m.all || m.maxDepth >= 0 {
			m.Decline("-s with -a or --max-depth")
		}
		m.maxDepth = 0
	}
	if len(roots) == 0 {
		return []string{"."}
	}
	return roots
}

func (m *measurer) excludes(name string) bool {
	m.Check()
	for _, pattern := range m.excluded {
		if pattern.MatchTail(name) {
			return true
		}
	}
	return false
}

func (m *measurer) wasMeasured(e *walk.Entry) bool {
	for dir := e.Path; dir != "/"; dir = path.Dir(dir) {
		if m.measured[dir] {
			if len(m.excluded) > 0 {
				m.Decline("--exclude on operands that overlap")
			}
			return true
		}
		if e.Depth > 0 { // Its ancestors have been asked about.
			break
		}
	}
	return false
}

func (m *measurer) enter(e *walk.Entry) bool {
	if meta.Stored(m.Proc, e.Info); m.excludes(e.Shown) || m.wasMeasured(e) {
		return false
	}
	size := meta.DiskBytes(e.Info)
	if m.apparent {
		size = e.Size
	}
	if m.sums = append(m.sums, size); !e.IsDir() {
		m.leave(e)
	}
	return true
}

func (m *measurer) leave(e *walk.Entry) {
	last := len(m.sums) - 1
	if e.Depth == 0 || (e.IsDir() || m.all) && (m.maxDepth < 0 || e.Depth <= m.maxDepth) {
		m.print(m.sums[last], e.Shown)
	}
	m.sums[last-1] += m.sums[last]
	m.sums = m.sums[:last]
}

func (m *measurer) print(size int64, name string) {
	text := strconv.FormatInt(meta.Units(size, m.unit), 10)
	if m.human {
		text = meta.Human(size, m.unit)
	}
	fmt.Fprint(m.Stdout, text+"\t"+name+*m.end)
}
