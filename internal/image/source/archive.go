package source

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/berth/berth/internal/sniff"
)

const (
	maxArchiveBytes = 64 << 30
	maxMembers      = 2_000_000
	// No part of an image has a longer name.
	maxPartName = 256
)

// spool copies an archive, without its compression, to a file that has no name.
func spool(stored io.Reader) (*os.File, error) {
	stream, _, err := decompress(stored)
	if err != nil {
		return nil, damaged(err)
	}
	defer stream.Close()
	file, err := os.CreateTemp("", "berth-image-")
	if err != nil {
		return nil, err
	}
	err = os.Remove(file.Name())
	if n, copyErr := io.Copy(file, io.LimitReader(stream, maxArchiveBytes+1)); copyErr != nil {
		err = fmt.Errorf("unpack the archive: %w", copyErr)
	} else if n > maxArchiveBytes {
		err = fmt.Errorf("the archive is over the limit of %d GiB", maxArchiveBytes>>30)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func damaged(err error) error {
	return fmt.Errorf("the archive is damaged, or is not tar, tar.gz, tar.bz2 or tar.zst: %w", err)
}

// openArchive takes the file over.
func openArchive(file *os.File, platform v1.Platform) (*Image, error) {
	stream, compressed, err := decompress(io.NewSectionReader(file, 0, sniff.Bytes))
	if err == nil {
		_ = stream.Close()
	}
	if info, err := file.Stat(); err != nil || compressed || !info.Mode().IsRegular() {
		original := file
		defer original.Close()
		if file, err = spool(original); err != nil {
			return nil, err
		}
	}
	files, err := members(file)
	if err != nil {
		return nil, errors.Join(damaged(err), file.Close())
	}
	return files.image(file, platform, func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(file, 0, maxArchiveBytes)), nil
	})
}

// members finds where each file of an archive lies.
func members(file *os.File) (bundle, error) {
	type member struct {
		offset, size int64
		link         string
	}
	found, whole := map[string]member{}, io.NewSectionReader(file, 0, maxArchiveBytes)
	for archive := tar.NewReader(whole); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, err
		} else if len(found) == maxMembers {
			return nil, fmt.Errorf("it has more than %d entries", maxMembers)
		}
		offset, _ := whole.Seek(0, io.SeekCurrent) // A section always knows.
		switch name := path.Clean(header.Name); {
		case max(len(name), len(header.Linkname)) > maxPartName:
		case header.Typeflag == tar.TypeReg:
			found[name] = member{offset: offset, size: header.Size}
		case header.Typeflag == tar.TypeSymlink: // docker save links layers that are alike.
			found[name] = member{link: path.Join(path.Dir(name), header.Linkname)}
		}
	}
	return func(name string) (io.ReadCloser, error) {
		m, ok := found[path.Clean(name)]
		if m.link != "" {
			m, ok = found[m.link]
		}
		if !ok || m.link != "" {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
		return io.NopCloser(io.NewSectionReader(file, m.offset, m.size)), nil
	}, nil
}
