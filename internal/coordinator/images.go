package coordinator

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/image"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

func (c *Coordinator) allowImage(this *call, operation, name, veto string) error {
	if err := jetstreamfs.CheckName("image", name); err != nil {
		return err
	}
	input := policy.Input{Action: policy.ActionAdmin, Operation: operation, Target: name}
	_, err := c.decide(this, jetstreamfs.Info{}, fleet.Question{Input: input, Veto: veto})
	return err
}

func (c *Coordinator) putImage(this *call, request api.PutImageRequest) (api.Commit, error) {
	var veto string
	if !this.operator && (request.Settings.Shared || request.Name == api.ImageKernel) {
		veto = "only the fleet's operator can share an image, or set the kernel"
	}
	if err := c.allowImage(this, "image.put", request.Name, veto); err != nil {
		return api.Commit{}, err
	}
	room, err := c.fleet.Storage.Quota(this.ctx, this.caller.Tenant)
	if err != nil {
		return api.Commit{}, err
	}
	lasting, cancel := context.WithCancel(c.ctx)
	incoming, err := image.NewUpload(lasting, c.fleet.Store, this.caller.Tenant, request.Name, request.Settings, room)
	if err != nil {
		cancel()
		return api.Commit{}, err
	}
	u := &upload{caller: this.caller, workspace: incoming.Head, add: incoming.Add, cancel: cancel, finish: func(this *call) (api.Commit, error) {
		veto, err := c.fleet.Storage.Veto(this.ctx, this.caller.Tenant, incoming.Growth())
		if err != nil {
			return api.Commit{}, err
		} else if veto != "" {
			input := policy.Input{Action: policy.ActionAdmin, Operation: "image.put", Target: request.Name}
			return api.Commit{}, c.overQuota(this, jetstreamfs.Info{}, fleet.Question{Input: input, Veto: veto})
		}
		defer c.images.forget()
		revision, err := incoming.Commit(this.ctx, this.caller.Name)
		return api.Commit{Revision: revision, Changes: []api.Change{}}, err
	}}
	return c.advance(this, u, api.ChangeRequest{Ops: request.Ops, More: request.More})
}

func (c *Coordinator) listImages(this *call, _ struct{}) (api.Images, error) {
	if err := c.allowLooking(this, "", "image.list"); err != nil {
		return api.Images{}, err
	}
	images, err := image.List(this.ctx, c.fleet.Store, this.caller.Tenant)
	room := files.PageBytes / 2
	for i := range images { // Only variables can outgrow a reply.
		if room -= files.TextSize(strings.Join(images[i].Env, "   ")); room < 0 {
			images[i].Env = nil
		}
	}
	return api.Images{Images: images}, err
}

func (c *Coordinator) deleteImage(this *call, request api.ImageRequest) (struct{}, error) {
	if err := c.allowImage(this, "image.delete", request.Name, ""); err != nil {
		return struct{}{}, err
	}
	defer c.images.forget()
	return struct{}{}, image.Delete(this.ctx, c.fleet.Store, this.caller.Tenant, request.Name)
}

// imageCacheLife is how long a change made through another coordinator may go unseen.
const imageCacheLife = time.Second

// imageCache spares most jobs a look at the store, if only to learn that there is no default image.
type imageCache struct {
	mu    sync.Mutex
	since time.Time
	found map[[2]string]*image.Ref
}

func (cache *imageCache) forget() {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	cache.since = time.Time{}
}

// findImage returns the image of a job that names one, or nothing. It is nil for the host's software.
func (c *Coordinator) findImage(ctx context.Context, tenant, name string) (*image.Ref, error) {
	switch name {
	case api.ImageHost:
		return nil, nil
	case api.ImageKernel:
		return nil, refuse(api.CodeNoImage, "the image %q runs no job", name)
	}
	cache, key := &c.images, [2]string{tenant, name}
	cache.mu.Lock()
	if time.Since(cache.since) > imageCacheLife {
		cache.since, cache.found = time.Now(), map[[2]string]*image.Ref{}
	}
	found := cache.found
	ref, known := found[key]
	cache.mu.Unlock()
	if known {
		return ref, nil
	}
	if err := jetstreamfs.CheckName("image", cmp.Or(name, api.ImageDefault)); err != nil {
		return nil, err
	}
	ref, err := image.Find(ctx, c.fleet.Store, tenant, cmp.Or(name, api.ImageDefault))
	if err != nil && (name != "" || !image.IsMissing(err)) {
		return nil, err
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	found[key] = ref
	return ref, nil
}

// chooseImage has policy decide on a job, and finds the image that it chose. An image that opts out
// of the isolate is something that the isolate lacks, so policy may have to decide again.
func (c *Coordinator) chooseImage(ctx context.Context, job *fleet.Job, decide func(veto string) (policy.Decision, error)) (policy.Decision, error) {
	optedOut := false
	optOut := func(ref *image.Ref) bool {
		if optedOut || ref == nil || !ref.NoIsolate || job.Exec.Language == "js" {
			return false
		}
		optedOut, job.Exec.Lacks = true, append(job.Exec.Lacks, "the image "+ref.Name)
		return true
	}
	asked, _ := c.findImage(ctx, job.Caller.Tenant, job.Exec.Image) // Policy may choose another.
	optOut(asked)
	for {
		decision, err := decide("")
		if err != nil || !decision.Allow {
			return decision, err
		}
		job.Root, err = c.findImage(ctx, job.Caller.Tenant, decision.Image)
		if err == nil && job.Root == nil && decision.Backend == api.BackendVM {
			err = refuse(api.CodeNoImage, "a virtual machine needs an image: berth image build makes the default one")
		}
		if refusal, ok := errors.AsType[*api.Error](err); ok {
			if _, err := decide(refusal.Message); err != nil || job.Escalation == nil {
				return policy.Decision{}, cmp.Or(err, error(refusal))
			}
			return policy.Decision{Status: api.StatusFailed, Reason: refusal.Message}, nil // The job exists, so it must end.
		} else if err != nil || decision.Backend != api.BackendIsolate || !optOut(job.Root) {
			return decision, err
		}
	}
}
