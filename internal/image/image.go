// Package image keeps the root filesystems of Linux machines. An image is a head in the store,
// as a workspace is, so it is deduplicated, collected, checked and backed up in the same way.
package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Operator is the tenant whose images can be shared.
const Operator = tenancy.Default

const settingsNote = "settings"

func key(tenant, name string) jetstreamfs.Key {
	return jetstreamfs.Key{Tenant: tenant, Name: name, Image: true}
}

func missing(name string) error {
	advice := "berth image ls lists them"
	if name == api.ImageDefault || name == api.ImageKernel {
		advice = "berth image build makes it"
	}
	return &api.Error{Code: api.CodeNoImage, Message: fmt.Sprintf("there is no image %q: %s", name, advice)}
}

// IsMissing reports whether an error says that an image does not exist.
func IsMissing(err error) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Code == api.CodeNoImage
}

// A Ref is one version of an image, with what a job needs to know of it.
type Ref struct {
	Tenant    string   `json:"tenant"`
	Name      string   `json:"name"`
	ID        string   `json:"id"`
	Revision  uint64   `json:"revision"`
	Env       []string `json:"env,omitempty"`
	NoIsolate bool     `json:"no_isolate,omitempty"`
}

// Version differs between any two sets of files that have had the name.
func (r *Ref) Version() string { return fmt.Sprintf("%s.%d", r.ID, r.Revision) }

// fixedVariables are the same for every job, whatever its image says.
var fixedVariables = []string{"GIT_OPTIONAL_LOCKS", "HOME", "LANG", "TZ"}

// BaseEnv is job.BaseEnv with the image's variables. A nil Ref has none.
func (r *Ref) BaseEnv() []string {
	env := job.BaseEnv()
	if r == nil {
		return env
	}
	for _, variable := range r.Env {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(fixedVariables, name) {
			env = append(slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") }), variable)
		}
	}
	return env
}

// Open returns the version's files. Until release they can be read, even if the image is replaced or deleted.
func (r *Ref) Open(ctx context.Context, store *jetstreamfs.Store) (files jetstreamfs.Tree, release func(), err error) {
	head, err := store.Workspace(ctx, key(r.Tenant, r.Name), jetstreamfs.Existing)
	if err == nil {
		if err = jetstreamfs.ErrNoRevision; head.Info().ID == r.ID {
			_, files, err = head.At(ctx, r.Revision)
		}
		if err == nil {
			return files, head.Close, nil
		}
		head.Close()
	}
	if errors.Is(err, jetstreamfs.ErrNoWorkspace) || errors.Is(err, jetstreamfs.ErrNoRevision) {
		err = fmt.Errorf("%q was deleted or replaced while the job waited", r.Name)
	}
	return files, nil, err
}

// describe returns one of a tenant's own images, and its ID.
func describe(ctx context.Context, store *jetstreamfs.Store, tenant, name string) (api.Image, string, error) {
	head, err := store.Workspace(ctx, key(tenant, name), jetstreamfs.Existing)
	if errors.Is(err, jetstreamfs.ErrNoWorkspace) {
		err = missing(name)
	}
	if err != nil {
		return api.Image{}, "", err
	}
	defer head.Close()
	info := head.Info()
	image := api.Image{Name: name, Revision: info.Revision, Updated: info.Updated, Entries: info.Usage.Entries, Bytes: info.Usage.Bytes}
	note, err := head.Note(ctx, settingsNote)
	if err == nil && note == nil { // Its first upload is not over.
		err = missing(name)
	} else if err == nil {
		err = json.Unmarshal(note, &image.ImageSettings)
	}
	return image, info.ID, err
}

// Find returns the image that a name means to a tenant: its own, or else one that the operator shares.
func Find(ctx context.Context, store *jetstreamfs.Store, tenant, name string) (*Ref, error) {
	image, id, err := describe(ctx, store, tenant, name)
	if IsMissing(err) && tenant != Operator {
		tenant = Operator
		if image, id, err = describe(ctx, store, tenant, name); err == nil && !image.Shared {
			err = missing(name)
		}
	}
	if err != nil {
		return nil, err
	}
	return &Ref{Tenant: tenant, Name: name, ID: id, Revision: image.Revision, Env: image.Env, NoIsolate: image.NoIsolate}, nil
}

// List returns the images that Find would give a tenant. One that is damaged has only a name.
func List(ctx context.Context, store *jetstreamfs.Store, tenant string) ([]api.Image, error) {
	images := []api.Image{}
	for _, owner := range slices.Compact([]string{tenant, Operator}) {
		for info, err := range store.List(ctx, jetstreamfs.Key{Tenant: owner, Image: true}) {
			if err != nil {
				return nil, err
			}
			image, _, err := describe(ctx, store, owner, info.Name)
			hidden := slices.ContainsFunc(images, func(own api.Image) bool { return own.Name == info.Name })
			if image.Name = info.Name; !IsMissing(err) && (owner == tenant || (image.Shared && !hidden)) {
				images = append(images, image)
			}
		}
	}
	slices.SortFunc(images, func(a, b api.Image) int { return cmp.Compare(a.Name, b.Name) })
	return images, nil
}

// Delete removes one of a tenant's own images.
func Delete(ctx context.Context, store *jetstreamfs.Store, tenant, name string) error {
	err := store.Delete(ctx, key(tenant, name))
	if errors.Is(err, jetstreamfs.ErrNoWorkspace) {
		return missing(name)
	}
	return err
}
