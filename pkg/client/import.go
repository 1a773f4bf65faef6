package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/berth/berth/internal/pathfilter"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// ImportOptions configure an import. The zero value copies everything over what is there.
type ImportOptions struct {
	// Exclude holds patterns as in api.Filter. What they match is neither copied nor deleted.
	Exclude []string
	// Delete removes what the source lacks.
	Delete bool
	// Resend sends even what the workspace has already, which repairs damaged files.
	Resend bool
	// Warn hears of each socket, device or pipe that is skipped.
	Warn func(message string)
	// Progress hears the totals so far, often.
	Progress func(Imported)
}

// Imported says what an import did.
type Imported struct {
	api.Commit
	// Files and Bytes count what the source holds. SentBytes is the part that the workspace did not have already.
	Files     int64 `json:"files"`
	Bytes     int64 `json:"bytes"`
	SentBytes int64 `json:"sent_bytes"`
}

// An archive's file is held in memory up to this size, to see whether the workspace has it.
const maxComparedBytes = 16 << 20

type importer struct {
	ImportOptions
	filter *pathfilter.Filter
	batch  *Batch
	report Imported
	// present holds what the workspace had at the listed revision, less what the import has come to.
	present map[string]known
	listed  uint64
}

type known struct {
	size    int64
	version string
}

func patterns(exclude []string) api.Filter {
	var filter api.Filter
	for _, pattern := range exclude {
		filter.Exclude = append(filter.Exclude, api.Text(pattern))
	}
	return filter
}

// checkoutOf identifies a folder to the workspace, without telling it the path.
func checkoutOf(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	host, _ := os.Hostname()
	hash := sha256.Sum256([]byte(host + "\x00" + absolute))
	return hex.EncodeToString(hash[:12]), err
}

// ImportDir copies a directory into the workspace as one commit, with modes, symlinks and times, ignored files too.
// Content that the workspace already has at the same path is not sent.
func (w Workspace) ImportDir(ctx context.Context, dir string, opts ImportOptions) (Imported, error) {
	checkout, err := checkoutOf(dir)
	if err != nil {
		return Imported{}, err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return Imported{}, err
	} else if !info.IsDir() {
		return Imported{}, &fs.PathError{Op: "import", Path: dir, Err: syscall.ENOTDIR}
	}
	return w.runImport(ctx, checkout, opts, func(i *importer) error { return i.addLocal(dir, ".", info) })
}

func (w Workspace) runImport(ctx context.Context, checkout string, opts ImportOptions, feed func(*importer) error) (_ Imported, err error) {
	i := &importer{ImportOptions: opts, present: map[string]known{}}
	if i.filter, err = pathfilter.New(patterns(opts.Exclude)); err != nil {
		return Imported{}, err
	}
	if err := i.list(ctx, w); err != nil {
		return Imported{}, err
	}
	i.batch = w.Batch(ctx, "import")
	defer i.batch.Abort()
	i.batch.next.Checkout = checkout
	if err := feed(i); err != nil {
		return Imported{}, err
	}
	if err := i.deleteRest(); err != nil {
		return Imported{}, err
	}
	i.report.Commit, err = i.batch.Commit()
	return i.report, err
}

func (i *importer) list(ctx context.Context, w Workspace) error {
	root, err := w.Stat(ctx, ".")
	// A caller who may write but not read simply sends everything.
	if refusal, ok := errors.AsType[*api.Error](err); ok && (refusal.Code == api.CodeNoWorkspace || (refusal.Code == api.CodeDenied && !i.Delete)) {
		return nil
	} else if err != nil {
		return err
	}
	i.listed = root.Revision
	for entry, err := range w.At(number(i.listed)).Find(ctx, api.FindRequest{Filter: patterns(i.Exclude)}) {
		if err != nil {
			return err
		}
		i.present[string(entry.Path)] = known{entry.Size, entry.Version}
	}
	return nil
}

// deleteRest removes children before their directories. One that still holds something, which is excluded or new, stays.
func (i *importer) deleteRest() error {
	if !i.Delete {
		return nil
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(i.present))) {
		if err := i.batch.Add(api.Op{Do: api.DoPut, Type: api.TypeNone, Path: api.Text(name)}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (i *importer) warn(format string, args ...any) {
	if i.Warn != nil {
		i.Warn(fmt.Sprintf(format, args...))
	}
}

func (i *importer) addLocal(local, name string, info fs.FileInfo) error {
	entry := describe(name, info)
	var content io.Reader
	var children []fs.DirEntry
	var err error
	switch entry.Type {
	case api.TypeDir:
		children, err = os.ReadDir(local)
	case api.TypeSymlink:
		var target string
		target, err = os.Readlink(local)
		entry.Target = api.Text(target)
	case api.TypeFile:
		var file *os.File
		// Should the name have become a symlink or a pipe since it was listed, this neither follows nor waits.
		if file, err = os.OpenFile(local, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0); err == nil {
			defer file.Close()
			content = file
		}
	}
	if err == nil {
		err = i.add(entry, content)
	}
	for _, child := range children {
		childName := path.Join(name, child.Name())
		if err != nil || i.filter.Excludes(childName, child.IsDir()) {
			continue
		}
		if info, err = child.Info(); err == nil {
			err = i.addLocal(local+"/"+child.Name(), childName, info)
		}
		if gone, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(gone, fs.ErrNotExist) {
			i.warn("skipped %q: it vanished during the import", childName)
			err = nil
		}
	}
	return err
}

// add sends one entry. Content is nil for anything but a file with bytes of its own.
func (i *importer) add(entry api.Entry, content io.Reader) (err error) {
	name := string(entry.Path)
	if entry.Type == "" {
		i.warn("skipped %q: a workspace holds no sockets, devices or pipes", name)
		return nil
	}
	old := i.present[name]
	delete(i.present, name)
	for parent := path.Dir(name); i.Delete && parent != "."; parent = path.Dir(parent) {
		delete(i.present, parent) // An archive need not list directories.
	}
	op := api.Op{Do: api.DoPut, Path: entry.Path, Type: entry.Type, Mode: new(api.Mode(entry.Mode)), ModTime: entry.ModTime.UTC(), Target: entry.Target, Recursive: i.Delete}
	if content != nil && !i.Resend && old.version != "" && old.size == entry.Size {
		var same bool
		if same, content, err = compare(content, old); err != nil {
			return err
		} else if same {
			op.Reuse, content = i.listed, nil
		}
	}
	if entry.Type != api.TypeDir {
		i.report.Files++
	}
	if content != nil {
		content = &countingReader{content, func(n int64) {
			i.report.Bytes, i.report.SentBytes = i.report.Bytes+n, i.report.SentBytes+n
			i.progress()
		}}
	} else {
		i.report.Bytes += entry.Size
		i.progress()
	}
	return i.batch.Add(op, content)
}

func (i *importer) progress() {
	if i.Progress != nil {
		i.Progress(i.report)
	}
}

// compare reports whether content is what the workspace has, and returns a reader of it from its start.
func compare(content io.Reader, old known) (same bool, again io.Reader, err error) {
	seeker, ok := content.(io.ReadSeeker)
	if !ok {
		if old.size > maxComparedBytes {
			return false, content, nil
		}
		data, err := io.ReadAll(content)
		if err != nil {
			return false, nil, err
		}
		seeker = bytes.NewReader(data)
	}
	hash, err := jetstreamfs.HashContent(seeker)
	if err == nil {
		_, err = seeker.Seek(0, io.SeekStart)
	}
	return hash.String() == old.version, seeker, err
}

type countingReader struct {
	io.Reader
	count func(n int64)
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count(int64(n))
	return n, err
}
