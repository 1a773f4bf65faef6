package client

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/berth/berth/pkg/api"
)

// ExportOptions configure an export.
type ExportOptions struct {
	// Exclude holds patterns as in api.Filter.
	Exclude []string
	// Overwrite lets ExportDir write into a directory that is not empty.
	Overwrite bool
	// SetID has ExportDir keep the set-user-ID and set-group-ID bits of files, which a job may have set. Warn hears of each that is dropped.
	SetID bool
	Warn  func(message string)
}

// ExportDir writes this handle's revision to a directory, with modes, symlinks and times.
func (w Workspace) ExportDir(ctx context.Context, dir string, opts ExportOptions) error {
	top, err := w.Stat(ctx, ".")
	if err != nil {
		return err
	}
	existing, err := os.ReadDir(dir)

	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o777)
	} else if len(existing) > 0 && !opts.Overwrite {
		err = &fs.PathError{Op: "export to", Path: dir, Err: syscall.ENOTEMPTY}
	}
	if err != nil {
		return err
	}
	folder, err := openFolder(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	var directories []api.Entry
	if len(existing) == 0 {
		directories = append(directories, top.Entry)
	}
	if err := w.At(number(top.Revision)).each(ctx, opts, func(entry api.Entry, content io.Reader) error {
		if entry.Type == api.TypeDir {
			directories = append(directories, entry)
		} else if entry.Mode&0o6000 != 0 && !opts.SetID {
			if entry.Mode &^= 0o6000; opts.Warn != nil {
				opts.Warn(fmt.Sprintf("dropped the set-ID bits of %q", entry.Path))
			}
		}
		return folder.put(entry, content)
	}); err != nil {
		return err
	}
	for _, entry := range slices.Backward(directories) { // Filling a directory changes its time, and its mode may forbid it.
		if err := folder.setAttributes(entry); err != nil {
			return err
		}
	}
	return nil
}

// ExportArchive writes this handle's revision in a format: "tar", "tar.gz" or "zip".
func (w Workspace) ExportArchive(ctx context.Context, out io.Writer, format string, opts ExportOptions) error {
	buffered := bufio.NewWriterSize(out, 256<<10)
	var err error
	switch format {
	case "tar":
		err = w.exportTar(ctx, buffered, opts)
	case "tar.gz":
		zipped := gzip.NewWriter(buffered)
		if err = w.exportTar(ctx, zipped, opts); err == nil {
			err = zipped.Close()
		}
	case "zip":
		err = w.exportZip(ctx, buffered, opts)
	default:
		err = &api.Error{Code: api.CodeInvalidRequest, Message: fmt.Sprintf("unknown format %q: use tar, tar.gz or zip", format)}
	}
	if err != nil {
		return err
	}
	return buffered.Flush()
}

func archiveName(entry api.Entry) string {
	if entry.Type == api.TypeDir {
		return string(entry.Path) + "/"
	}
	return string(entry.Path)
}

func (w Workspace) exportTar(ctx context.Context, out io.Writer, opts ExportOptions) error {
	archive, buffer := tar.NewWriter(out), make([]byte, 256<<10)
	if err := w.each(ctx, opts, func(entry api.Entry, content io.Reader) error {
		header := &tar.Header{Name: archiveName(entry), Mode: int64(entry.Mode), ModTime: entry.ModTime, Format: tar.FormatPAX}
		switch entry.Type {
		case api.TypeDir:
			header.Typeflag = tar.TypeDir
		case api.TypeSymlink:
			header.Typeflag, header.Linkname = tar.TypeSymlink, string(entry.Target)
		default:
			header.Typeflag, header.Size = tar.TypeReg, entry.Size
		}
		err := archive.WriteHeader(header)
		if err == nil {
			_, err = io.CopyBuffer(archive, content, buffer)
		}
		return err
	}); err != nil {
		return err
	}
	return archive.Close()
}

func (w Workspace) exportZip(ctx context.Context, out io.Writer, opts ExportOptions) error {
	archive := zip.NewWriter(out)
	if err := w.each(ctx, opts, func(entry api.Entry, content io.Reader) error {
		header := &zip.FileHeader{Name: archiveName(entry), Modified: entry.ModTime, Method: zip.Deflate}
		header.SetMode(fileMode(entry))
		member, err := archive.CreateHeader(header)
		if err == nil && entry.Type != api.TypeDir {
			_, err = io.Copy(member, io.MultiReader(bytes.NewReader([]byte(entry.Target)), content))
		}
		return err
	}); err != nil {
		return err
	}
	return archive.Close()
}

// each visits every entry with its content, while the next page is fetched.
func (w Workspace) each(ctx context.Context, opts ExportOptions, visit func(api.Entry, io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := &download{pages: make(chan page, 1)}
	go d.fetch(ctx, w.client, api.FindRequest{Ref: w.ref, Filter: patterns(opts.Exclude), Contents: true})
	for d.advance() {
		if err := visit(d.entry, d); err != nil {
			return err
		}
	}
	return cmp.Or(d.err, ctx.Err())
}

type page struct {
	entries  []api.Entry
	attached []byte
	err      error
}

// A download reads the content of its current entry, which may go on over later pages.
type download struct {
	pages chan page
	page
	entry api.Entry
	data  []byte
}

func (d *download) fetch(ctx context.Context, client *Client, body api.FindRequest) {
	defer close(d.pages)
	for more := true; more; {
		var listing api.Listing
		attached, err := client.send(ctx, request{subject: api.SubjectFind, body: body}, &listing)
		select {
		case d.pages <- page{listing.Entries, attached, err}:
		case <-ctx.Done():
			return
		}
		body.Revision, body.Cursor, more = number(listing.Revision), listing.Cursor, listing.Cursor != ""
	}
}

func (d *download) advance() bool {
	for len(d.entries) == 0 {
		var ok bool
		if d.page, ok = <-d.pages; !ok || d.err != nil {
			return false
		}
	}
	if d.entry = d.entries[0]; d.entry.Attached < 0 || d.entry.Attached > len(d.attached) {
		d.err = io.ErrUnexpectedEOF
		return false
	}
	d.entries, d.data, d.attached = d.entries[1:], d.attached[:d.entry.Attached], d.attached[d.entry.Attached:]
	return true
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.data) == 0 {
		last := d.entry
		if last.Type != api.TypeFile || last.Offset+int64(last.Attached) == last.Size {
			return 0, io.EOF
		} else if !d.advance() || d.entry.Version != last.Version {
			return 0, cmp.Or(d.err, io.ErrUnexpectedEOF)
		}
	}
	n := copy(p, d.data)
	d.data = d.data[n:]
	return n, nil
}
