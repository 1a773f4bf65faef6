package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var licenseName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|unlicense)([-._].*)?$`)

// addManual takes only what git knows, so that nothing of the builder's comes along.
func addManual(dir string) error {
	names, err := exec.Command("git", "ls-files", "README.md", "LICENSE", "docs", "deploy", "examples").Output()
	for name := range strings.Lines(string(names)) {
		name = strings.TrimSuffix(name, "\n")
		err = errors.Join(err, copyFile(filepath.Join(dir, name), name))
	}
	return err
}

// addLicenses copies those of Go and of every module that the programs link.
func addLicenses(dir string, env, programs []string) error {
	const format = `{{if .Standard}}go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}`
	list := exec.Command("go", append([]string{"list", "-deps", "-f", format}, programs...)...)
	list.Env = env
	listed, err := list.Output()
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, source, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, _ := os.ReadDir(source) // A folder that cannot be read has no license, which is reported below.
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.IsDir() || !licenseName.MatchString(e.Name()) })
		if len(entries) == 0 {
			err = errors.Join(err, fmt.Errorf("%s has no license in %s", module, source))
		}
		for _, entry := range entries {
			err = errors.Join(err, copyFile(filepath.Join(dir, "licenses", module, entry.Name()), filepath.Join(source, entry.Name())))
		}
	}
	return err
}

func copyFile(to, from string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	return errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, data, info.Mode()))
}

func commitTime(info *buildinfo.BuildInfo) (at time.Time) {
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			at, _ = time.Parse(time.RFC3339, setting.Value) // Go wrote it.
		}
	}
	return at
}

// pack returns dir's files as a tar.gz, below top, with no owners and one time.
func pack(dir, top string, modTime time.Time) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	err := filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(top, filepath.ToSlash(name[len(dir):])), Size: int64(len(data)), Mode: 0o644, ModTime: modTime}
		if info.Mode()&0o100 != 0 {
			header.Mode = 0o755
		}
		if err = archive.WriteHeader(header); err == nil {
			_, err = archive.Write(data)
		}
		return err
	})
	err = errors.Join(err, archive.Close(), compressor.Close())
	return packed.Bytes(), err
}
