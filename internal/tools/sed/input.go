package sed

import (
	"crypto/rand"
	"os"
	"path"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/view"
)

// input is where sed is in its files.
type input struct {
	names   []string
	current *textutil.Input
	// name is what F prints.
	name       string
	line       int64
	readsStdin bool
	edit       *edit
}

// An edit is the new copy of a file under -i.
type edit struct {
	target, temporary string
	file              *view.File
}

// readLine adds the next line to the pattern space, and reports whether there was one.
func (s *sed) readLine() bool {
	s.flushQueue()
	s.replaced = false
	for {
		if s.current != nil {
			if line := s.current.Line(s.separator); line != nil {
				text := textutil.Chomp(line, s.separator)
				s.pattern = space{s.Append(s.pattern.text, text...), len(text) == len(line)}
				s.line++
				return true
			}
		}
		if !s.openNext() {
			return false
		}
		if s.separate {
			s.line, s.hold.text = 0, s.hold.text[:0]
			s.resetSpans()
			s.rewindSources()
		}
	}
}

// atLastLine may have to look into the next files.
func (s *sed) atLastLine() bool {
	for s.current == nil || !s.current.More() {
		if s.separate || !s.openNext() {
			return true
		}
	}
	return false
}

func (s *sed) openNext() bool {
	s.closeInput()
	for len(s.names) > 0 {
		s.name, s.names = s.names[0], s.names[1:]
		open := s.Open
		if s.inPlace {
			open = s.OpenFile
		}
		in, err := open(s.name)
		if err != nil {
			s.Need(!s.followLinks, "--follow-symlinks on a missing file")
			s.Interjectf("can't read %s: %v", s.name, err)
			s.Status = exitBadInput
			continue
		}
		s.current, s.out = in, s.stdout
		s.Need(!s.unbuffered || in.Regular() || !s.mayQuit(), "-u with q on a pipe")
		s.Need(!s.writesTo(in.Info) || in.Info.Size == 0, "reading a file that it writes")
		if s.followLinks {
			s.followLink()
		}
		if s.inPlace {
			s.startEdit()
		} else if in.Info.IsDir() {
			s.Need(s.name != "-" && s.line == 0, "on a directory")
			s.fatalf(exitFault, "read error on %s: Is a directory", s.name)
		}
		return true
	}
	return false
}

func (s *sed) mayQuit() bool {
	for i := range s.commands {
		if name := s.commands[i].name; name == 'q' || name == 'Q' {
			return true
		}
	}
	return false
}

func (s *sed) followLink() {
	for {
		target, err := s.FS.Readlink(s.name)
		if err != nil {
			return
		}
		if dir, _ := path.Split(s.name); !path.IsAbs(target) {
			target = dir + target
		}
		s.name = target
	}
}

func (s *sed) startEdit() {
	if !s.current.Regular() {
		s.fatalf(exitFault, "couldn't edit %s: not a regular file", s.name)
	}
	dir, _ := path.Split(s.name)
	temporary := dir + "sed" + rand.Text()[:6]
	file, err := s.FS.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	s.must(err)
	s.edit = &edit{s.name, temporary, file}
	s.out = &sink{Writer: s.NewWriter(file)}
}

// closeInput ends the current file, and puts its edited copy in its place.
func (s *sed) closeInput() {
	if s.current == nil {
		return
	}
	perm := s.current.Info.Perm
	if s.current.Name == "-" {
		s.current.GiveBack(0)
	}
	s.current.Close()
	if s.current = nil; s.edit == nil {
		return
	}
	s.Need(perm <= 0o777, "-i on a file with special mode bits") // GNU's last write may clear them.
	s.out.Flush()
	s.must(s.FS.Chmod(s.edit.temporary, perm))
	if backup := s.backupName(); backup != s.edit.target {
		s.must(s.FS.Rename(s.edit.target, backup))
	}
	s.must(s.FS.Rename(s.edit.temporary, s.edit.target))
	_ = s.edit.file.Close()
	s.edit = nil
}

func (s *sed) backupName() string {
	if strings.Contains(s.backupSuffix, "*") {
		s.Need(len(s.backupSuffix) < 4096, "with so long a suffix")
		return strings.ReplaceAll(s.backupSuffix, "*", s.edit.target)
	}
	return s.edit.target + s.backupSuffix
}

// must declines the errors of -i, since GNU's messages for them hold a random name.
func (s *sed) must(err error) {
	if err != nil {
		s.Check()
		s.Decline("-i, which failed (%v),", err)
	}
}
