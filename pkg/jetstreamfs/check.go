package jetstreamfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

// A Problem is damage that Check found.
type Problem struct {
	Workspace string
	// Where is empty for the present revision, or else such as "revision 12" or "snapshot v1".
	// A path that is damaged in several is named once.
	Where string
	// Path is "." for the top directory, and empty if the damage is not to a file.
	Path string
	Err  error
}

// A CheckReport says what Check verified.
type CheckReport struct {
	Workspaces, Chunks, Bytes int64
	// Problems holds at most the first ten thousand.
	Problems []Problem
}

const maxProblems = 10_000

// CheckOptions configure Check.
type CheckOptions struct {
	// Workspace, if set, is the only one to check.
	Workspace string
}

// Check reads, past every cache, all that a tenant's workspaces and their histories refer to, and verifies
// each hash.
func (s *Store) Check(ctx context.Context, tenant string, opts CheckOptions) (CheckReport, error) {
	c, only := checker{Store: s, tenant: tenant}, opts.Workspace
	if only != "" {
		if _, err := s.Stat(ctx, Key{Tenant: tenant, Name: only}); errors.Is(err, ErrNoWorkspace) || errors.Is(err, ErrInvalid) {
			return CheckReport{}, err
		}
	}
	backups, err := s.listBackups(ctx, tenant)
	if err != nil {
		return CheckReport{}, err
	}
	families := map[string]map[headKey]bool{}
	if err := s.scan(ctx, tenant, func(key headKey, h head, damage error) error {
		switch delete(backups, h.ID); {
		case only != "" && h.title() != only:
		case damage != nil:
			c.add(Problem{Workspace: h.title(), Err: damage})
		case h.Stage == live:
			if families[h.Family] == nil {
				families[h.Family] = map[headKey]bool{}
			}
			families[h.Family][key] = true
		}
		return nil
	}); err != nil {
		return CheckReport{}, err
	}
	for _, copies := range backups {
		if h, err := s.readBackup(ctx, copies); err == nil && h.Stage == live && only == "" {
			c.add(Problem{Workspace: h.title(), Err: errors.New("JetStream lacks its head, of which there is a backup")})
		}
	}
	for _, keys := range families {
		c.verdicts = map[packfile.Location]error{}
		for key := range maps.Keys(keys) {
			if err := c.workspace(ctx, key); err != nil {
				return CheckReport{}, err
			}
		}
	}
	slices.SortStableFunc(c.report.Problems, func(a, b Problem) int { return strings.Compare(a.Workspace, b.Workspace) })
	return c.report, nil
}

type checker struct {
	*Store
	tenant string
	report CheckReport
	// verdicts holds the family's sound directory nodes, and its content whether sound or not.
	verdicts map[packfile.Location]error

	// These are of the workspace in hand.
	name  string
	src   *source
	named map[string]bool
}

func (c *checker) add(problem Problem) {
	if len(c.report.Problems) < maxProblems {
		c.report.Problems = append(c.report.Problems, problem)
	}
}

func (c *checker) workspace(ctx context.Context, key headKey) error {
	current, err := c.read(ctx, key)
	if err != nil || current.Stage != live {
		return err
	}
	defer c.newPin(key.tenant, current.header).release()
	packs := c.packs(c.tenant, current.Family)
	packs.Store = chunks.Origin(packs.Store)
	c.name, c.src, c.named = current.title(), &source{newCaches(16 << 20), packs.NewWriter(0)}, map[string]bool{}
	if !current.Image {
		c.report.Workspaces++
	}
	fresh, err := c.src.materialize(ctx, current.head, nil)
	if err != nil {
		return c.damaged("", err)
	}
	// The present revision goes first, so that its paths are the ones named.
	if files, err := fresh.tree(c.src).get(ctx, filesDir); err == nil {
		if _, err := c.directory(ctx, filesDir, files.below()); err != nil {
			return err
		}
	}
	_, err = c.directory(ctx, "", fresh.top.children)
	return err
}

// damaged records a problem at a path of the workspace's state. A store that does not answer is no damage, but an error.
func (c *checker) damaged(path string, err error) error {
	stored, ok := errors.AsType[storageError](err)
	if isDamage := ok && (errors.Is(stored.cause, chunks.ErrCorrupt) || errors.Is(stored.cause, fs.ErrNotExist) || stored == errStaleUpdate); !isDamage {
		return err
	}
	problem := Problem{Workspace: c.name, Err: stored.cause}
	top, rest, _ := strings.Cut(path, "/")
	record, file, _ := strings.Cut(rest, "/")
	number, _ := strconv.ParseUint(record, 16, 64)
	switch {
	case top == filesDir:
		problem.Path = "./" + rest
	case top == logDir && record != "":
		problem.Where, problem.Path = fmt.Sprintf("revision %d", number), "./"+file
	case top == snapshotsDir && record != "":
		problem.Where, problem.Path = "snapshot "+record, "./"+file
	case (top == basesDir || top == marksDir) && record != "":
		problem.Where, problem.Path = "the base of a merge or an apply", "./"+file
	case top == machinesDir && record != "":
		problem.Where, problem.Path = "a saved machine", "/"+file
	case top == snapshotMachinesDir && record != "":
		_, file, _ = strings.Cut(file, "/")
		problem.Where, problem.Path = "a saved machine of snapshot "+record, "/"+file
	default:
		problem.Where = strings.TrimSpace("the workspace's records " + path)
	}
	if problem.Path == "./" {
		problem.Path = "."
	}
	problem.Path = strings.TrimPrefix(problem.Path, "./")
	if !c.named[problem.Path] {
		c.named[problem.Path] = true
		c.add(problem)
	}
	return nil
}

func (c *checker) directory(ctx context.Context, path string, dir *link) (sound bool, err error) {
	if dir == nil {
		return true, nil
	}
	if _, known := c.verdicts[dir.ref.Location]; known {
		return true, nil
	}
	n, err := c.src.load(ctx, dir)
	if err != nil {
		return false, c.damaged(path, err)
	}
	sound = true
	for _, entry := range n.entries {
		below := path
		if n.level == 0 {
			below = join(path, entry.Name)
		}
		if err := c.content(ctx, entry.Content); err != nil {
			if sound, err = false, c.damaged(below, err); err != nil {
				return false, err
			}
		}
		ok, err := c.directory(ctx, below, entry.children)
		if err != nil {
			return false, err
		}
		sound = sound && ok
	}
	if sound && dir.ref.Stored() {
		c.verdicts[dir.ref.Location] = nil
		c.report.Chunks, c.report.Bytes = c.report.Chunks+1, c.report.Bytes+int64(dir.ref.Length)
	}
	return sound, nil
}

func (c *checker) content(ctx context.Context, content Content) error {
	if !content.ref.Stored() {
		return nil
	}
	return c.src.eachChunk(ctx, content, func(chunk Content) error {
		verdict, known := c.verdicts[chunk.ref.Location]
		if !known {
			verdict = Tree{src: c.src}.Copy(ctx, io.Discard, chunk)
			c.verdicts[chunk.ref.Location] = verdict
			c.report.Chunks, c.report.Bytes = c.report.Chunks+1, c.report.Bytes+chunk.size
		}
		return verdict
	})
}
