package machine

import (
	"context"
	"errors"
	"io"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/mount"
)

// answerAboutMounts answers from a running job's own mounts. It returns an error only for a violation.
func (g *guest) answerAboutMounts(query guestproto.Query) (guestproto.Answer, error) {
	r := g.find(query.View - guestproto.MountViews)
	if r == nil || r.mounts == nil { // The kernel's read-ahead can outlast a job.
		return guestproto.Answer{Error: "no running job has those mounts"}, nil
	}
	// Each request to S3 has its own time limit, and a long listing takes many.
	ctx, cancel := context.WithCancel(g.life)
	defer cancel()
	go func() {
		defer cancel()
		select {
		case <-r.stopping:
		case <-r.ended:
		case <-ctx.Done():
		}
	}()
	answer, err := mountReader{ctx, r.mounts}.answer(query)
	if errors.As(err, new(violation)) {
		return answer, err
	} else if err != nil {
		if ctx.Err() == nil { // A command sees EIO and may carry on, so what it then writes cannot be trusted.
			r.spoil(err)
		}
		return guestproto.Answer{Error: "the mount could not be read"}, nil
	}
	for _, data := range answer.Bytes {
		r.syncedIn.Add(int64(len(data)))
	}
	return answer, nil
}

// A mountReader gives only what is asked for, since each guess would cost a request to S3.
type mountReader struct {
	ctx  context.Context
	tree *mount.Tree
}

func (r mountReader) answer(query guestproto.Query) (answer guestproto.Answer, err error) {
	var span guestproto.Span
	if query.Ask == guestproto.AskBytes && len(query.Spans) > 0 {
		span = query.Spans[0]
		query.Path = span.Path
	}
	if err := checkNames(query.Path); err != nil {
		return answer, err
	}
	entry, err := r.tree.Lookup(r.ctx, query.Path)
	switch {
	case err != nil:
	case query.Ask == guestproto.AskEntry && entry != nil:
		answer.Entries = []guestproto.Entry{wireMounted(entry)}
	case query.Ask == guestproto.AskEntry, query.Ask == guestproto.AskHoles:
	case query.Ask == guestproto.AskList && entry != nil && entry.IsDir():
		return r.list(entry, query.After)
	case span.Length > 0 && span.Length <= guestproto.MaxRead && entry != nil && span.Offset >= 0 && span.Offset <= entry.Size-span.Length:
		data := make([]byte, span.Length)
		_, err = io.ReadFull(io.NewSectionReader(entry.Open(r.ctx), span.Offset, span.Length), data)
		answer.Bytes = append(answer.Bytes, data)
	default:
		err = violationf("an impossible query about the mounted path %.200q", query.Path)
	}
	return answer, err
}

func (r mountReader) list(dir *mount.Entry, after string) (answer guestproto.Answer, err error) {
	entries, err := dir.Entries(r.ctx, after)
	for _, entry := range entries[:min(len(entries), pageEntries)] {
		answer.Entries = append(answer.Entries, wireMounted(entry))
	}
	answer.More = len(entries) > pageEntries
	return answer, err
}

func wireMounted(e *mount.Entry) guestproto.Entry {
	entry := guestproto.Entry{Name: e.Name, Kind: guestproto.File, Perm: e.Perm(), ModTime: e.ModTime, Size: e.Size}
	if e.IsDir() {
		entry.Kind = guestproto.Dir
	}
	return entry
}
