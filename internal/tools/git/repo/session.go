// Package repo reads and writes a git repository through a job's file view: its settings, objects,
// references and index.
//
// Nothing here returns an error. What git reports to users in the normal course of things ends the
// command with git's message. Anything else (damage, a rare format, a failed write) declines the
// job, and real git then has its say.
package repo

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/chunks"
)

// A Session is one run of git, in a repository or not.
type Session struct {
	*proc.Proc
	// Command is the subcommand, once it is known.
	Command string
	// Out buffers standard output, so that it follows standard error as git's does in a pipe.
	Out *bufio.Writer
	Now time.Time
	// Overrides are the settings from the command line.
	Overrides []config.Entry

	settings []Setting
	borrowed int64
}

// NewSession starts a session. It must end with Exit.
func NewSession(p *proc.Proc) *Session {
	return &Session{Proc: p, Out: bufio.NewWriterSize(p.Stdout, 16<<10), Now: time.Now()}
}

// Printf writes to standard output.
func (s *Session) Printf(format string, args ...any) { fmt.Fprintf(s.Out, format, args...) }

// Print writes texts to standard output.
func (s *Session) Print(texts ...string) {
	for _, text := range texts {
		_, _ = s.Out.WriteString(text)
	}
}

// Write writes to standard output, which never fails.
func (s *Session) Write(data []byte) { _, _ = s.Out.Write(data) }

// Flush sends buffered output on its way.
func (s *Session) Flush() { _ = s.Out.Flush() }

// Warn writes a line to standard error.
func (s *Session) Warn(format string, args ...any) { fmt.Fprintf(s.Stderr, format+"\n", args...) }

// Exit ends the command.
func (s *Session) Exit(status int) {
	s.Flush()
	s.Proc.Exit(status)
}

// Die ends the command with a fatal error.
func (s *Session) Die(format string, args ...any) {
	s.Warn("fatal: "+format, args...)
	s.Exit(128)
}

// Decline abandons the attempt. The reason goes on from "git SUBCOMMAND".
func (s *Session) Decline(format string, args ...any) {
	s.Proc.Decline("%s", strings.TrimSpace(s.Command+" "+fmt.Sprintf(format, args...)))
}

// Flags returns an empty parser for the subcommand's options.
func (s *Session) Flags() *proc.Flags {
	f := s.Proc.Flags()
	f.Subcommand = s.Command
	return f
}

// DeclineIf declines the job if the condition holds.
func (s *Session) DeclineIf(condition bool, reason string) {
	if condition {
		s.Decline("%s", reason)
	}
}

// Must declines the job if err is not nil.
func (s *Session) Must(err error) {
	if err != nil {
		s.Check()
		s.Decline("with %v", err)
	}
}

// Borrow charges the job for n bytes until the innermost Scope ends.
func (s *Session) Borrow(n int) {
	s.Charge(int64(n))
	s.borrowed += int64(n)
}

// Scope returns a function that gives back all that has been borrowed since.
func (s *Session) Scope() (end func()) {
	s.Check()
	before := s.borrowed
	return func() {
		s.Release(s.borrowed - before)
		s.borrowed = before
	}
}

// Regexp compiles a pattern, or declines it. Git's messages about bad ones are not worth imitating.
func (s *Session) Regexp(pattern string, opts regex.Options) *regex.Regexp {
	opts.Bytes = s.CheckLocale(true) || opts.Bytes
	opts.Poll, opts.Charge = s.Check, func(n int) { s.Charge(int64(n)) }
	re, err := regex.Compile(pattern, opts)
	if err != nil {
		s.Decline("with the pattern %q", pattern)
	}
	return re
}

// Lstat describes a path, if anything is there.
func (s *Session) Lstat(path string) (view.Info, bool) {
	info, err := s.FS.Lstat(path)
	return info, s.found(err)
}

// Exists reports whether anything is at path.
func (s *Session) Exists(path string) bool {
	_, ok := s.Lstat(path)
	return ok
}

// ReadDir lists a directory. One that is missing is empty.
func (s *Session) ReadDir(path string) []view.Info {
	s.Check()
	infos, err := s.FS.ReadDir(path)
	s.found(err)
	return infos
}

// ReadFile returns the content of a regular file or the target of a symlink, which it borrows.
func (s *Session) ReadFile(info view.Info) []byte {
	if info.Kind == view.KindSymlink {
		return []byte(info.Target)
	}
	s.Borrow(int(info.Size))
	if info.Hash == (chunks.Hash{}) {
		data, err := s.FS.ReadFile(info.Path)
		s.Must(err)
		return data
	}
	data := make([]byte, info.Size)
	_, err := io.ReadFull(s.openStored(info), data)
	s.Must(err)
	return data
}

// openStored opens the very bytes that have the hash in info. Reading by path could poison the
// shared caches, since another process of the job may swap or rewrite the file at any time.
func (s *Session) openStored(info view.Info) *io.SectionReader {
	content, err := s.FS.OpenStored(info)
	s.Must(err)
	return io.NewSectionReader(content, 0, info.Size)
}

// RegularFile describes the file at path, if there is one. Anything else there declines the job.
func (s *Session) RegularFile(path string) (view.Info, bool) {
	info, ok := s.Lstat(path)
	if ok && info.Kind != view.KindFile {
		s.Decline("where %s is no regular file", path)
	}
	return info, ok
}

// ReadText returns the content of the regular file at path, or nothing if it is missing.
func (s *Session) ReadText(path string) string {
	if info, ok := s.RegularFile(path); ok {
		s.Borrow(int(info.Size))
		return string(s.ReadFile(info))
	}
	return ""
}

func (s *Session) found(err error) bool {
	if !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.ENOTDIR) {
		s.Must(err)
	}
	return err == nil
}
