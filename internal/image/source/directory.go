package source

import (
	"archive/tar"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// archiveOf streams a directory as a tar archive. What belongs to the directory's own user or group becomes root's.
func archiveOf(root *os.Root) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		a := archiver{root: root, archive: tar.NewWriter(writer)}
		err := a.add(".")
		if err == nil {
			err = a.archive.Close()
		}
		writer.CloseWithError(err)
	}()
	return reader
}

type archiver struct {
	root    *os.Root
	archive *tar.Writer
	top     *tar.Header
}

// unnamed spares the archive a search for each owner's name.
type unnamed struct{ fs.FileInfo }

func (unnamed) Uname() (string, error) { return "", nil }
func (unnamed) Gname() (string, error) { return "", nil }

func (a *archiver) add(name string) error {
	info, err := a.root.Lstat(name)
	if err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := a.root.Readlink(name)
		if err != nil {
			return err
		}
		return a.writeHeader(name, info, target)
	case 0, fs.ModeDir:
	default:
		return nil
	}
	file, err := a.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := a.writeHeader(name, info, ""); err != nil {
		return err
	} else if !info.IsDir() {
		_, err = io.Copy(a.archive, file)
		return err
	}
	children, err := file.Readdirnames(-1)
	for _, child := range children {
		if err == nil {
			err = a.add(path.Join(name, child))
		}
	}
	return err
}

func (a *archiver) writeHeader(name string, info fs.FileInfo, target string) error {
	header, err := tar.FileInfoHeader(unnamed{info}, target)
	if err != nil {
		return err
	} else if a.top == nil {
		a.top = new(*header)
	}
	if header.Name, header.Format = name, tar.FormatGNU; header.Uid == a.top.Uid {
		header.Uid = 0
	}
	if header.Gid == a.top.Gid {
		header.Gid = 0
	}
	return a.archive.WriteHeader(header)
}
