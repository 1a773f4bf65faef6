package client

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
)

// Images lists the caller's images, and those that the operator shares.
func (c *Client) Images(ctx context.Context) ([]api.Image, error) {
	reply, err := call[api.Images](ctx, c, api.SubjectImageList, struct{}{})
	return reply.Images, err
}

// DeleteImage deletes an image. Machines that run it go on until they retire.
func (c *Client) DeleteImage(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, api.SubjectImageDelete, api.ImageRequest{Name: name})
	return err
}

// PutImage makes or replaces an image, whole or not at all, and returns its revision. Its layers
// are tar streams without compression, lowest first, with whiteouts as in the OCI image format.
// Devices and named pipes are left out.
func (c *Client) PutImage(ctx context.Context, name string, settings api.ImageSettings, layers iter.Seq2[io.Reader, error]) (uint64, error) {
	batch := &Batch{ctx: ctx, client: c, size: 128 << 10, opening: func(first api.ChangeRequest) (string, any) {
		return api.SubjectImagePut, api.PutImageRequest{Name: name, Settings: settings, Ops: first.Ops, More: first.More}
	}}
	defer batch.Abort()
	number := 0
	for layer, err := range layers {
		if number++; err == nil {
			err = batch.Add(api.Op{Do: api.DoLayer}, nil)
		}
		if err == nil {
			err = eachTarEntry(layer, func(header *tar.Header, content io.Reader) error { return addToImage(batch, header, content) })
		}
		if _, refused := errors.AsType[*api.Error](err); err != nil && !refused {
			return 0, fmt.Errorf("read the image's layer %d: %w", number, err)
		} else if err != nil {
			return 0, err
		}
	}
	commit, err := batch.Commit()
	return commit.Revision, err
}

func addToImage(batch *Batch, header *tar.Header, content io.Reader) error {
	name, err := entryName("./" + strings.TrimLeft(header.Name, "/"))
	if err != nil {
		return err
	}
	entry := describe(name, header.FileInfo())
	op := api.Op{Do: api.DoPut, Path: entry.Path, Type: entry.Type, Mode: new(api.Mode(entry.Mode)), User: header.Uid, Group: header.Gid}
	if year := header.ModTime.Year(); year > 0 && year < 9999 { // JSON has no others.
		op.ModTime = header.ModTime.In(time.UTC)
	}
	if entry.Type == "" {
		return nil
	} else if entry.Type != api.TypeFile || header.Typeflag == tar.TypeLink {
		op.Target, content = api.Text(header.Linkname), nil
	}
	return batch.Add(op, content)
}

// ResetMachine ends the workspace's Linux machines, with their jobs, and forgets all that they
// had outside the workspace's files. Snapshots keep theirs.
func (w Workspace) ResetMachine(ctx context.Context) error {
	_, err := call[struct{}](ctx, w.client, api.SubjectMachineReset, api.WorkspaceRequest{Workspace: w.ref.Workspace})
	return err
}
