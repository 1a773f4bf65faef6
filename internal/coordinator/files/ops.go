package files

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// An editor carries out steps on an Edit.
type editor struct {
	resolver
	ctx  context.Context
	edit *jetstreamfs.Edit
}

func newEditor(ctx context.Context, on *jetstreamfs.Workspace, edit *jetstreamfs.Edit) editor {
	return editor{newResolver(ctx, edit, view.Options{RefuseMounts: mount.Any(on.Info().Settings.Labels)}), ctx, edit}
}

var operations = map[string]func(editor, *step) error{
	api.DoWrite: editor.write, api.DoEdit: editor.replace, api.DoMkdir: editor.mkdir, api.DoRemove: editor.remove,
	api.DoMove: editor.move, api.DoCopy: editor.copy, api.DoSymlink: editor.symlink, api.DoChmod: editor.chmod, api.DoPut: editor.put,
}

// check refuses what is wrong with an operation whatever the tree. An option that would be ignored counts as wrong.
func check(op api.Op, number int) error {
	var fault string
	is := func(kinds ...string) bool { return slices.Contains(kinds, op.Do) }
	switch {
	case operations[op.Do] == nil:
		return refuse(api.CodeInvalidRequest, "operation %d: unknown op %.40q", number, op.Do)
	case op.Path == "":
		fault = "needs a path"
	case is(api.DoMove, api.DoCopy) != (op.To != ""):
		fault = `takes "to" if, and only if, it is a move or a copy`
	case op.Mode != nil && *op.Mode > 0o7777:
		fault = "has a mode above 07777"
	case is(api.DoPut) && kinds[op.Type] == 0 && op.Type != api.TypeNone:
		fault = "needs a type: file, dir, symlink or none"
	case is(api.DoChmod) && op.Mode == nil:
		fault = "needs a mode"
	case is(api.DoEdit) != (len(op.Replacements) > 0):
		fault = "takes replacements if, and only if, it is an edit"
	case op.Append && !is(api.DoWrite), op.Reuse != 0 && !is(api.DoPut), op.Exclusive && !is(api.DoWrite, api.DoMove, api.DoCopy),
		op.IfVersion != "" && !is(api.DoWrite, api.DoEdit, api.DoRemove, api.DoMove):
		fault = "has an option that does not apply to it"
	case !op.ModTime.IsZero() && !time.Unix(0, op.ModTime.UnixNano()).Equal(op.ModTime):
		fault = "has a time outside the years 1678 to 2261"
	default:
		return nil
	}
	return refuse(api.CodeInvalidRequest, "operation %d: the %s of %.200q %s", number, op.Do, op.Path, fault)
}

func (e editor) apply(s *step) error {
	if s.IfVersion != "" {
		_, entry, err := e.Locate(string(s.Path), true)
		if err != nil && !errors.Is(err, syscall.ENOENT) {
			return e.explain(s.Path, err)
		} else if entry.Kind != jetstreamfs.File || entry.Content.Hash().String() != s.IfVersion {
			return refuse(api.CodeChanged, "%q is no longer at the version that was named: read it again", s.Path)
		}
	}
	return e.explain(s.Path, operations[s.Do](e, s))
}

// previous returns what a file about to be written holds, and refuses early what can be seen to fail.
func (e editor) previous(op api.Op) (jetstreamfs.Content, error) {
	if op.Do == api.DoPut {
		entry, _ := e.edit.Tree().Lookup(e.ctx, string(op.Path)) // Any fault comes again with the put itself.
		return entry.Content, nil
	}
	_, entry, err := e.Locate(string(op.Path), true)
	if errors.Is(err, syscall.ENOENT) {
		err = nil
	} else if entry.Kind == jetstreamfs.Dir {
		err = syscall.EISDIR
	}
	return entry.Content, e.explain(op.Path, err)
}

func (s *step) modTime() int64 { return cmp.Or(s.ModTime, time.Now()).UnixNano() }

func (s *step) mode(otherwise uint32) uint32 {
	if s.Mode != nil {
		return uint32(*s.Mode)
	}
	return otherwise
}

func (e editor) write(s *step) error {
	if strings.HasSuffix(string(s.Path), "/") {
		return syscall.EISDIR
	}
	literal, old, err := e.Locate(string(s.Path), !s.Exclusive)
	if parent, _ := path.Split(string(s.Path)); errors.Is(err, syscall.ENOENT) && parent != "" {
		if err = e.MkdirAll(parent, 0o777); err == nil {
			literal, old, err = e.Locate(string(s.Path), !s.Exclusive)
		}
	}
	switch {
	case err != nil:
		return err
	case old.Kind != 0 && s.Exclusive:
		return syscall.EEXIST
	case old.Kind == jetstreamfs.Dir:
		return syscall.EISDIR
	case old.Kind == 0:
		old.Perm = 0o644
	}
	content := s.content
	if s.Append && old.Content.Size() > 0 {
		file := e.edit.NewFile(e.ctx, old.Content)
		if err = file.KeepPrevious(); err == nil {
			err = e.edit.Tree().Copy(e.ctx, file, s.content)
		}
		if err == nil {
			content, err = file.Finish()
		}
		if err != nil {
			return err
		}
	}
	return e.Put(literal, jetstreamfs.Entry{Kind: jetstreamfs.File, Perm: s.mode(old.Perm), ModTime: s.modTime(), Content: content})
}

func (e editor) mkdir(s *step) error {
	mkdir := e.Mkdir
	if s.Recursive {
		if info, err := e.Stat(string(s.Path)); err == nil && info.IsDir() {
			return nil
		}
		mkdir = e.MkdirAll
	}
	if err := mkdir(string(s.Path), 0o777); err != nil || s.Mode == nil {
		return err
	}
	return e.chmod(s)
}

func (e editor) remove(s *step) error {
	literal, entry, err := e.Locate(string(s.Path), false)
	switch {
	case s.MissingOK && (errors.Is(err, syscall.ENOENT) || (err == nil && entry.Kind == 0)):
		return nil
	case err != nil:
		return err
	case literal == "":
		return syscall.EBUSY
	case s.Recursive:
		return e.RemoveAll(string(s.Path))
	case entry.Kind == jetstreamfs.Dir:
		return e.Rmdir(string(s.Path))
	}
	return e.Remove(string(s.Path))
}

// ends returns what a move or a copy takes, and what it would replace.
func (e editor) ends(s *step) (from, to Place, err error) {
	if from.Path, from.Entry, err = e.Locate(string(s.Path), false); err == nil && from.Entry.Kind == 0 {
		err = syscall.ENOENT
	}
	if err != nil {
		return Place{}, Place{}, err
	}
	if to.Path, to.Entry, err = e.Locate(string(s.To), false); err == nil && to.Entry.Kind != 0 && s.Exclusive {
		err = syscall.EEXIST
	}
	return from, to, e.explain(s.To, err)
}

func (e editor) move(s *step) error {
	from, to, err := e.ends(s)
	if err != nil {
		return err
	} else if from.Path == "" || to.Path == "" {
		return syscall.EBUSY
	}
	return e.explain(s.To, e.Rename(string(s.Path), string(s.To)))
}

func (e editor) copy(s *step) error {
	from, to, err := e.ends(s)
	switch {
	case err != nil:
		return err
	case to.Entry.Kind == jetstreamfs.Dir && from.Entry.Kind != jetstreamfs.Dir:
		err = syscall.EISDIR
	case to.Entry.Kind != 0 && from.Entry.Kind == jetstreamfs.Dir:
		err = syscall.EEXIST
	default:
		from.Entry.ModTime = s.modTime()
		err = e.Put(string(s.To), from.Entry)
	}
	return e.explain(s.To, err)
}

func (e editor) symlink(s *step) error { return e.Symlink(string(s.Target), string(s.Path)) }

func (e editor) chmod(s *step) error { return e.Chmod(string(s.Path), s.mode(0)) }

var kinds = map[string]jetstreamfs.Kind{api.TypeFile: jetstreamfs.File, api.TypeDir: jetstreamfs.Dir, api.TypeSymlink: jetstreamfs.Symlink}

// put takes its path literally, so an archive cannot write through a symlink, its own or the workspace's.
func (e editor) put(s *step) error {
	literal := string(s.Path)
	if literal == "." && s.Type == api.TypeDir {
		literal = ""
	} else if literal != path.Clean(literal) || path.IsAbs(literal) || strings.HasPrefix(literal+"/", "../") || literal == "." {
		return refuse(api.CodeOutsideWorkspace, "%.4200q is not a plain path within the workspace", s.Path)
	}
	entry := jetstreamfs.Entry{Kind: kinds[s.Type], ModTime: s.modTime(), Target: string(s.Target), Content: s.content}
	entry.Perm = s.mode(map[string]uint32{api.TypeFile: 0o644, api.TypeDir: 0o755}[s.Type])
	if entry.Kind == jetstreamfs.Symlink {
		entry.Perm = 0o777
	} else if entry.Kind == jetstreamfs.File && s.Target != "" {
		linked, err := e.edit.Tree().Lookup(e.ctx, string(s.Target))
		if errors.Is(err, jetstreamfs.ErrStorage) {
			return err
		} else if linked.Kind == 0 || linked.Kind == jetstreamfs.Dir {
			return refuse("ENOENT", "%q is a hard link to %.4200q, which is not a file of the import", s.Path, s.Target)
		}
		entry.Kind, entry.Perm, entry.Target, entry.Content = linked.Kind, linked.Perm, linked.Target, linked.Content
	}
	old, err := e.edit.Tree().Lookup(e.ctx, literal)
	missing := errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)
	switch {
	case err != nil && !missing:
		return err
	case s.Type == api.TypeNone && missing, old.Equal(entry) && old.ModTime == entry.ModTime && !s.sent:
		return nil
	case old.Kind == jetstreamfs.Dir && entry.Kind == jetstreamfs.Dir:
		return e.edit.SetAttr(e.ctx, literal, entry.Perm, entry.ModTime)
	case old.Usage().Entries > 0 && !s.Recursive:
		if s.Type == api.TypeNone {
			return nil
		}
		return refuse("ENOTEMPTY", "%q is a directory with files in the workspace, and only an import that deletes replaces one", s.Path)
	case s.Type == api.TypeNone:
		return e.edit.Remove(e.ctx, literal)
	}
	if err = e.edit.Put(e.ctx, literal, entry); errors.Is(err, syscall.ENOENT) {
		if err = e.put(&step{Op: api.Op{Path: api.Text(path.Dir(literal)), Type: api.TypeDir, ModTime: s.ModTime}}); err == nil {
			err = e.edit.Put(e.ctx, literal, entry)
		}
	} else if errors.Is(err, syscall.ENOTDIR) {
		return refuse("ENOTDIR", "%q lies below a symlink or a file, and an import follows no symlink", s.Path)
	}
	return err
}
