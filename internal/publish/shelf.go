// Package publish keeps copies of files in the chunk store, for links that expire. A link needs no token, so it
// leads to a copy and never into a workspace.
package publish

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks"
)

const (
	folder = "published"
	// A store without links of its own takes an object whole from memory, so a copy goes in parts.
	partBytes  = 4 << 20
	sweepEvery = 5 * time.Minute
	// This bounds the making of one copy, with its wait for a turn.
	copyTimeout = 10 * time.Minute
)

// Limits bound one file, and all the copies of a tenant.
type Limits struct {
	FileBytes, TenantBytes int64
	TenantLinks            int
}

// A sharer is a store that has links of its own, as S3 does.
type sharer interface {
	Share(ctx context.Context, name string, content *io.SectionReader, mediaType, disposition string, expires time.Time) (string, error)
}

// A Shelf holds the copies. Their names say all about them, so any coordinator can count or remove any.
type Shelf struct {
	Limits Limits
	store  chunks.Store
	// origin and key make the links that the gateway serves.
	origin, key string
	// turns holds a channel for each tenant. A tenant makes one copy at a time here, so that its count is exact.
	turns sync.Map
}

// New returns a shelf. Origin is the gateway's, or empty if that is not known. All coordinators share the key.
func New(store chunks.Store, origin, key string) *Shelf {
	return &Shelf{Limits: Limits{FileBytes: 2 << 30, TenantBytes: 10 << 30, TenantLinks: 2000}, store: chunks.Origin(store), origin: origin, key: key}
}

// A File is one to publish.
type File struct {
	Tenant, Workspace, Name string
	Content                 *io.SectionReader
	// Expires counts in whole seconds.
	Expires time.Time
}

// An object is published/TENANT/EXPIRES_RANDOM_WORKSPACE.PART.
type object struct {
	chunks.Object
	workspace string
	first     bool
	expires   time.Time
}

func parse(listed chunks.Object) (o object, ours bool) {
	fields := strings.SplitN(path.Base(listed.Name), "_", 3)
	seconds, err := strconv.ParseInt(fields[0], 10, 64)
	if err != nil || len(fields) != 3 {
		return o, false
	}
	part := path.Ext(fields[2])
	return object{listed, strings.TrimSuffix(fields[2], part), part == ".0", time.Unix(seconds, 0)}, true
}

func partName(stem string, part int64) string { return fmt.Sprint(stem, ".", part) }

func refuse(code, format string, args ...any) error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Put copies a file, and returns its link.
func (s *Shelf) Put(ctx context.Context, file File) (link string, err error) {
	remote, presigned := s.store.(sharer)
	if size := file.Content.Size(); size > s.Limits.FileBytes {
		return "", refuse(api.CodeTooLarge, "the file has %d bytes, over the limit of %d for publishing", size, s.Limits.FileBytes)
	} else if !presigned && s.origin == "" {
		return "", refuse(api.CodeInvalidRequest, "this fleet has no S3, so publishing needs coordinators that have --gateway and --public-url")
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	turn, _ := s.turns.LoadOrStore(file.Tenant, make(chan struct{}, 1))
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
	case <-ctx.Done():
		return "", refuse(api.CodeBusy, "the tenant's other files are still being published: try again later")
	}
	if err := s.checkRoom(ctx, file); err != nil {
		return "", err
	}
	stem := fmt.Sprintf("%s/%s/%d_%s_%s", folder, file.Tenant, file.Expires.Unix(), rand.Text(), file.Workspace)
	if presigned {
		mediaType, disposition := presentation(file.Name)
		link, err = remote.Share(ctx, partName(stem, 0), file.Content, mediaType, disposition, file.Expires)
	} else {
		link, err = s.link(stem, file), s.putParts(ctx, stem, file.Content)
	}
	if err != nil {
		// What this leaves goes when it would have expired.
		_, _ = s.remove(context.WithoutCancel(ctx), path.Dir(stem), func(o object) bool { return strings.HasPrefix(o.Name, stem) })
		return "", refuse(api.CodeStorage, "copy the file: %v", err)
	}
	return link, nil
}

func (s *Shelf) checkRoom(ctx context.Context, file File) error {
	links, bytes := 1, file.Content.Size()
	_, err := s.remove(ctx, folder+"/"+file.Tenant, func(o object) bool {
		if expired(o) {
			return true
		} else if bytes += o.Size; o.first {
			links++
		}
		return false
	})
	if err == nil && (links > s.Limits.TenantLinks || bytes > s.Limits.TenantBytes) {
		return refuse(api.CodeQuota, "a tenant may have %d links, to %d bytes in all: wait for some to expire, or run berth unpublish", s.Limits.TenantLinks, s.Limits.TenantBytes)
	}
	return err
}

func (s *Shelf) putParts(ctx context.Context, stem string, content *io.SectionReader) error {
	buffer := make([]byte, min(partBytes, content.Size()))
	for offset := int64(0); offset == 0 || offset < content.Size(); offset += partBytes {
		part := buffer[:min(partBytes, content.Size()-offset)]
		if _, err := io.ReadFull(content, part); err != nil {
			return err
		} else if err := s.store.Put(ctx, partName(stem, offset/partBytes), part); err != nil {
			return err
		}
	}
	return nil
}

func expired(o object) bool { return !time.Now().Before(o.expires) }

// remove deletes the objects below a folder that a function picks, and counts the copies that they were.
func (s *Shelf) remove(ctx context.Context, below string, pick func(object) bool) (copies int, _ error) {
	for listed, err := range s.store.List(ctx, below) {
		if o, ours := parse(listed); err == nil && ours && pick(o) {
			if err = s.store.Delete(ctx, o.Name); o.first && !expired(o) {
				copies++
			}
		}
		if err != nil {
			return copies, refuse(api.CodeStorage, "%v", err)
		}
	}
	return copies, nil
}

// Withdraw removes a workspace's copies, and counts the links that this ends.
func (s *Shelf) Withdraw(ctx context.Context, tenant, workspace string) (int, error) {
	return s.remove(ctx, folder+"/"+tenant, func(o object) bool { return o.workspace == workspace })
}

// Sweep removes the copies whose links have expired, now and then regularly, until stop is called.
func (s *Shelf) Sweep(log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() {
		for ticks := time.Tick(sweepEvery); ctx.Err() == nil; {
			if _, err := s.remove(ctx, folder, expired); err != nil && ctx.Err() == nil {
				log.Warn("removing expired published files failed; it will be tried again", "error", err)
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	})
	return func() { cancel(); sweeping.Wait() }
}
