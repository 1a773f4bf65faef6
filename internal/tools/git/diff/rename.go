package diff

import (
	"cmp"
	"path"
	"slices"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/worktree"
)

const (
	maxScore = 60000
	// DefaultRenameScore is the likeness, of half, from which git sees a rename.
	DefaultRenameScore = maxScore / 2
	// renameLimit bounds the pairs that git compares. Beyond it, it warns.
	renameLimit = 1000 * 1000
)

// An end is a deleted or an added file that may be one end of a rename.
type end struct {
	*Version
	change *Change
	taken  bool
	print  *fingerprint
}

type renameSearch struct {
	*worktree.Tree
	deleted, added []*end
}

// FindRenames joins deletions and additions that are at least so alike into renames, which take
// the places of the additions. It tries equal content, then equal base names, then all pairs.
func FindRenames(t *worktree.Tree, changes []Change, minScore int) []Change {
	defer t.Scope()()
	s := renameSearch{Tree: t}
	for i := range changes {
		if c := &changes[i]; c.Status() == 'D' {
			s.deleted = append(s.deleted, &end{Version: &c.Old, change: c})
		} else if c.Status() == 'A' {
			s.added = append(s.added, &end{Version: &c.New, change: c})
		}
	}
	if len(s.deleted) == 0 || len(s.added) == 0 {
		return changes
	}
	for _, e := range slices.Concat(s.deleted, s.added) {
		identify(t, e.Version)
	}
	s.pairEqual()
	if minScore < maxScore {
		s.dropTaken()
		s.pairByName(minScore + (maxScore-minScore)/2)
		s.dropTaken()
		s.pairAll(minScore)
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Old.Mode == 0 && c.New.Mode == 0 })
}

func (s *renameSearch) dropTaken() {
	taken := func(e *end) bool { return e.taken }
	s.deleted, s.added = slices.DeleteFunc(s.deleted, taken), slices.DeleteFunc(s.added, taken)
}

func join(from, to *end, score int) {
	to.change.Old, to.change.score = *from.Version, score
	from.change.Old.Mode = 0
	from.taken, to.taken = true, true
}

func sameName(a, b *end) bool { return path.Base(a.Path) == path.Base(b.Path) }

func (s *renameSearch) pairEqual() {
	const maxTries = 100
	byID := map[object.ID][]*end{}
	for _, from := range s.deleted {
		byID[from.ID] = append(byID[from.ID], from)
	}
	for _, to := range s.added {
		s.Check()
		var best *end
		tries := 0
		for _, from := range byID[to.ID] {
			if from.taken || object.IsFile(from.Mode) != object.IsFile(to.Mode) {
				continue
			}
			if best == nil || sameName(from, to) {
				best = from
			}
			if tries++; tries == maxTries || sameName(from, to) {
				break
			}
		}
		if best != nil {
			join(best, to, maxScore)
		}
	}
}

// byUniqueName maps each base name to its one file, or to nil if several have it.
func byUniqueName(ends []*end) map[string]*end {
	names := map[string]*end{}
	for _, e := range ends {
		name := path.Base(e.Path)
		if _, seen := names[name]; seen {
			e = nil
		}
		names[name] = e
	}
	return names
}

func (s *renameSearch) pairByName(minScore int) {
	targets := byUniqueName(s.added)
	for name, from := range byUniqueName(s.deleted) {
		if to := targets[name]; from != nil && to != nil {
			if score := s.likeness(from, to, minScore); score >= minScore {
				join(from, to, score)
			}
		}
	}
}

type candidate struct {
	from, to *end
	// rank orders by score, and then prefers an unchanged base name. An empty slot has zero.
	rank int
}

func (c candidate) score() int { return c.rank/2 - 1 }

func (s *renameSearch) pairAll(minScore int) {
	s.DeclineIf(len(s.deleted)*len(s.added) > renameLimit, "with too many files to look for renames")
	var candidates []candidate
	for _, to := range s.added {
		// Which slot a candidate lands in decides ties, so each one displaces the first of the worst.
		var best [4]candidate
		for _, from := range s.deleted {
			c := candidate{from, to, 2 * (s.likeness(from, to, minScore) + 1)}
			if sameName(from, to) {
				c.rank++
			}
			worst := 0
			for i := range best {
				if best[i].rank < best[worst].rank {
					worst = i
				}
			}
			if c.rank > best[worst].rank {
				best[worst] = c
			}
		}
		candidates = append(candidates, best[:]...)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.rank, a.rank) })
	for _, c := range candidates {
		if c.score() >= minScore && !c.from.taken && !c.to.taken {
			join(c.from, c.to, c.score())
		}
	}
}

// likeness returns the share of the larger file that the two have in common.
func (s *renameSearch) likeness(from, to *end, minScore int) int {
	s.Check()
	if !object.IsFile(from.Mode) || !object.IsFile(to.Mode) {
		return 0
	}
	a, b := s.fingerprint(from), s.fingerprint(to)
	larger := max(a.size, b.size)
	if b.size == 0 || larger*(maxScore-minScore) < (larger-min(a.size, b.size))*maxScore {
		return 0
	}
	return a.common(b) * maxScore / larger
}

func (s *renameSearch) fingerprint(e *end) *fingerprint {
	if e.print == nil {
		done := s.Scope()
		data := content(s.Tree, *e.Version)
		e.print = newFingerprint(data, !isBinary(s.Tree, *e.Version, data))
		done()
		s.Borrow(8 * len(e.print.pieces))
	}
	return e.print
}

// A fingerprint counts a file's bytes by the hash of the piece that they are in: a line, or 64 bytes of one.
type fingerprint struct {
	size   int
	pieces []piece
}

type piece struct{ hash, bytes uint32 }

// newFingerprint uses git's own hash, since its collisions show in the percentages that are printed.
// As in git 2.39, a last piece that is not complete does not count.
func newFingerprint(data []byte, isText bool) *fingerprint {
	const buckets, maxPiece = 107927, 64
	counts := map[uint32]uint32{}
	var low, high, n uint32
	for i, c := range data {
		if isText && c == '\r' && i+1 < len(data) && data[i+1] == '\n' {
			continue
		}
		low, high = (low<<7|high>>25)+uint32(c), high<<7|low>>25
		if n++; n == maxPiece || c == '\n' {
			counts[(low+high*0x61)%buckets] += n
			low, high, n = 0, 0, 0
		}
	}
	f := &fingerprint{size: len(data), pieces: make([]piece, 0, len(counts))}
	for hash, bytes := range counts {
		f.pieces = append(f.pieces, piece{hash, bytes})
	}
	slices.SortFunc(f.pieces, func(a, b piece) int { return cmp.Compare(a.hash, b.hash) })
	return f
}

func (f *fingerprint) common(other *fingerprint) (bytes int) {
	for a, b := f.pieces, other.pieces; len(a) > 0 && len(b) > 0; {
		switch {
		case a[0].hash < b[0].hash:
			a = a[1:]
		case a[0].hash > b[0].hash:
			b = b[1:]
		default:
			bytes += int(min(a[0].bytes, b[0].bytes))
			a, b = a[1:], b[1:]
		}
	}
	return bytes
}
