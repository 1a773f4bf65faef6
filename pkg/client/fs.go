package client

import (
	"context"
	"io"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/berth/berth/pkg/api"
)

// FS returns one revision as a file system, which also implements fs.StatFS, fs.ReadFileFS and fs.ReadLinkFS.
// The context covers all its calls.
func (w Workspace) FS(ctx context.Context) (fs.FS, error) {
	root, err := w.Stat(ctx, ".")
	if err != nil {
		return nil, err
	}
	return fileSystem{ctx, w.At(number(root.Revision))}, nil
}

type fileSystem struct {
	ctx       context.Context
	workspace Workspace
}

var (
	_ fs.StatFS     = fileSystem{}
	_ fs.ReadFileFS = fileSystem{}
	_ fs.ReadLinkFS = fileSystem{}
)

// attempt makes a call on a name, as package fs wants it checked and its error wrapped.
func attempt[T any](op, name string, call func() (T, error)) (value T, err error) {
	if err = fs.ErrInvalid; fs.ValidPath(name) {
		if value, err = call(); err == nil {
			return value, nil
		}
	}
	var none T
	return none, &fs.PathError{Op: op, Path: name, Err: err}
}

func (f fileSystem) Open(name string) (fs.File, error) {
	return attempt("open", name, func() (fs.File, error) {
		file, err := f.workspace.Open(f.ctx, name)
		if err == nil {
			return openFile{file, fileInfo{path.Base(name), file.Entry.Entry}}, nil
		} else if refusal, ok := err.(*api.Error); !ok || refusal.Code != "EISDIR" { //nolint:errorlint // Replies give it bare.
			return nil, err
		}
		stat, err := f.workspace.Stat(f.ctx, name)
		return &openDir{fileSystem: f, info: fileInfo{path.Base(name), stat.Entry}, more: true}, err
	})
}

func (f fileSystem) Stat(name string) (fs.FileInfo, error) {
	return f.stat("stat", name, f.workspace.Stat)
}

func (f fileSystem) Lstat(name string) (fs.FileInfo, error) {
	return f.stat("lstat", name, f.workspace.Lstat)
}

func (f fileSystem) stat(op, name string, call func(context.Context, string) (api.Stat, error)) (fs.FileInfo, error) {
	return attempt(op, name, func() (fs.FileInfo, error) {
		stat, err := call(f.ctx, name)
		return fileInfo{path.Base(name), stat.Entry}, err
	})
}

func (f fileSystem) ReadFile(name string) ([]byte, error) {
	return attempt("read", name, func() ([]byte, error) { return f.workspace.ReadFile(f.ctx, name) })
}

func (f fileSystem) ReadLink(name string) (string, error) {
	return attempt("readlink", name, func() (string, error) {
		stat, err := f.workspace.Lstat(f.ctx, name)
		if err == nil && stat.Type != api.TypeSymlink {
			err = fs.ErrInvalid
		}
		return string(stat.Target), err
	})
}

type fileInfo struct {
	name  string
	entry api.Entry
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.entry.Size }
func (i fileInfo) Mode() fs.FileMode  { return fileMode(i.entry) }
func (i fileInfo) ModTime() time.Time { return i.entry.ModTime }
func (i fileInfo) IsDir() bool        { return i.entry.Type == api.TypeDir }
func (i fileInfo) Sys() any           { return i.entry }

var specialBits = map[uint32]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky}

func fileMode(entry api.Entry) fs.FileMode {
	mode := fs.FileMode(entry.Mode).Perm()
	for bit, flag := range specialBits {
		if entry.Mode&bit != 0 {
			mode |= flag
		}
	}
	switch entry.Type {
	case api.TypeDir:
		mode |= fs.ModeDir
	case api.TypeSymlink:
		mode |= fs.ModeSymlink
	}
	return mode
}

// describe reverses fileMode. Its Type is empty for what a workspace cannot hold.
func describe(name string, info fs.FileInfo) api.Entry {
	entry := api.Entry{Path: api.Text(name), Mode: uint32(info.Mode().Perm()), ModTime: info.ModTime()}
	for bit, flag := range specialBits {
		if info.Mode()&flag != 0 {
			entry.Mode |= bit
		}
	}
	switch info.Mode().Type() {
	case 0:
		entry.Type, entry.Size = api.TypeFile, info.Size()
	case fs.ModeDir:
		entry.Type = api.TypeDir
	case fs.ModeSymlink:
		entry.Type = api.TypeSymlink
	}
	return entry
}

type openFile struct {
	*File
	info fileInfo
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f openFile) Close() error               { return nil }

type openDir struct {
	fileSystem
	info    fileInfo
	fetched []api.Entry
	cursor  api.Text
	more    bool
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *openDir) Close() error               { return nil }

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: string(d.info.entry.Path), Err: syscall.EISDIR}
}

func (d *openDir) ReadDir(n int) (entries []fs.DirEntry, err error) {
	for d.more && (n <= 0 || len(d.fetched) < n) {
		request := api.FindRequest{Ref: d.workspace.ref, Path: d.info.entry.Path, Depth: 1, Cursor: d.cursor}
		page, err := call[api.Listing](d.ctx, d.workspace.client, api.SubjectFind, request)
		if err != nil {
			return nil, &fs.PathError{Op: "readdir", Path: string(request.Path), Err: err}
		}
		d.fetched, d.cursor, d.more = append(d.fetched, page.Entries...), page.Cursor, page.Cursor != ""
	}
	for len(d.fetched) > 0 && (n <= 0 || len(entries) < n) {
		entry := d.fetched[0]
		entries, d.fetched = append(entries, fs.FileInfoToDirEntry(fileInfo{path.Base(string(entry.Path)), entry})), d.fetched[1:]
	}
	if n > 0 && len(entries) == 0 {
		return nil, io.EOF
	}
	return entries, nil
}
