package client

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"strings"

	"github.com/berth/berth/internal/sniff"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// ImportArchive is ImportDir for a tar, tar.gz, tar.bz2 or zip archive, which it tells apart by content.
// An entry that leaves the tree, or an archive that is cut short, fails the import, and nothing changes.
func (w Workspace) ImportArchive(ctx context.Context, archive io.Reader, opts ImportOptions) (Imported, error) {
	return w.runImport(ctx, "archive", opts, func(i *importer) error {
		err := i.addArchive(archive)
		if _, refused := errors.AsType[*api.Error](err); err != nil && !refused && ctx.Err() == nil {
			err = &api.Error{Code: api.CodeInvalidRequest, Message: fmt.Sprintf("the archive is damaged, or is not tar, tar.gz, tar.bz2 or zip: %v", err)}
		}
		return err
	})
}

func (i *importer) addArchive(archive io.Reader) error {
	buffered := bufio.NewReaderSize(archive, 256<<10)
	start, _ := buffered.Peek(sniff.Bytes) // A fault comes again with the next read.
	switch {
	case sniff.IsTar(start):
	case sniff.IsZip(start):
		return i.addZip(archive, buffered)
	case bytes.HasPrefix(start, []byte("BZh")):
		return i.addTar(bzip2.NewReader(buffered))
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		return i.addTar(unzipped)
	}
	return i.addTar(buffered)
}

// entryName returns an entry's path within the tree.
func entryName(name string) (string, error) {
	clean := path.Clean(name)
	if name == "" || path.IsAbs(name) || strings.HasPrefix(clean+"/", "../") {
		return "", &api.Error{Code: api.CodeOutsideWorkspace, Message: fmt.Sprintf("the archive's entry %.4200q leaves the tree, so nothing was imported", name)}
	}
	return clean, nil
}

func (i *importer) addTar(stream io.Reader) error { return eachTarEntry(stream, i.addTarEntry) }

// eachTarEntry reads a stream to its very end, and fails if it is cut short.
func eachTarEntry(stream io.Reader, visit func(*tar.Header, io.Reader) error) error {
	const block = 512
	var read, entriesEnd int64
	archive := tar.NewReader(&countingReader{stream, func(n int64) { read += n }})
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			if read-entriesEnd < block { // It ended between two entries, without the block of zeros.
				return io.ErrUnexpectedEOF
			}
			_, err := io.Copy(io.Discard, stream) // A compressed stream's checksum is at its very end.
			return err
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if header.Typeflag != tar.TypeXGlobalHeader {
			if err := visit(header, archive); err != nil {
				return err
			}
		}
		if _, err := io.Copy(io.Discard, archive); err != nil {
			return err
		}
		entriesEnd = (read + block - 1) / block * block
	}
}

func (i *importer) addTarEntry(header *tar.Header, content io.Reader) error {
	name, err := entryName(header.Name)
	if err != nil {
		return err
	}
	entry := describe(name, header.FileInfo())
	switch {
	case i.filter.Hides(name, entry.Type == api.TypeDir):
		return nil
	case header.Typeflag == tar.TypeLink:
		linked, err := entryName(header.Linkname)
		if err != nil {
			return err
		}
		entry.Target, content = api.Text(linked), nil
	case entry.Type != api.TypeFile:
		entry.Target, content = api.Text(header.Linkname), nil
	}
	return i.add(entry, content)
}

// maxStreamedIndex bounds the index of a zip that is no file of the caller's own. In memory it takes several times as much.
const maxStreamedIndex = 16 << 20

// A meteredFile fails once more than its allowance has been read.
type meteredFile struct {
	*os.File
	allowance int64
}

func (f *meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.allowance -= int64(len(p)); f.allowance < 0 {
		return 0, &api.Error{Code: api.CodeTooLarge, Message: fmt.Sprintf("the zip's list of files is over the limit of %d MiB for a stream: send a tar", maxStreamedIndex>>20)}
	}
	return f.File.ReadAt(p, offset)
}

// addZip needs to seek, since a zip's index is at its end. What is not a regular file is copied to one first.
func (i *importer) addZip(original, buffered io.Reader) error {
	file, _ := original.(*os.File)
	allowance := int64(math.MaxInt64)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		allowance = maxStreamedIndex
		if file, err = os.CreateTemp("", "berth-import-*.zip"); err != nil {
			return err
		}
		defer file.Close()
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
		if _, err := io.Copy(file, buffered); err != nil {
			return err
		}
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	metered := &meteredFile{file, allowance}
	archive, err := zip.NewReader(metered, info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	metered.allowance = math.MaxInt64
	for _, member := range archive.File {
		if err := i.addZipEntry(member); err != nil {
			return err
		}
	}
	return nil
}

func (i *importer) addZipEntry(member *zip.File) error {
	const unix, macOS = 3, 19
	creator, spelled := member.CreatorVersion>>8, member.Name
	hasModes := (creator == unix || creator == macOS) && member.ExternalAttrs>>16 != 0
	if creator != unix && creator != macOS { // Some Windows tools write their own separator.
		spelled = strings.ReplaceAll(spelled, `\`, "/")
	}
	name, err := entryName(spelled)
	if err != nil {
		return err
	}
	entry := describe(name, member.FileInfo())
	if strings.HasSuffix(spelled, "/") {
		entry.Type, entry.Size = api.TypeDir, 0
	}
	if !hasModes {
		entry.Mode = map[string]uint32{api.TypeFile: 0o644, api.TypeDir: 0o755}[entry.Type]
	}
	if i.filter.Hides(name, entry.Type == api.TypeDir) {
		return nil
	} else if entry.Type != api.TypeFile && entry.Type != api.TypeSymlink {
		return i.add(entry, nil)
	} else if member.Flags&1 != 0 {
		return fmt.Errorf("%q is encrypted", name)
	}
	content, err := member.Open()
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	defer content.Close()
	if entry.Type == api.TypeFile {
		return i.add(entry, content)
	}
	target, err := io.ReadAll(io.LimitReader(content, jetstreamfs.MaxPathBytes+1))
	if entry.Target = api.Text(target); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return i.add(entry, nil)
}
