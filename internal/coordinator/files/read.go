package files

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Read returns part of a file.
func Read(ctx context.Context, at Place, offset, length int64) (api.Entry, []byte, error) {
	if offset < 0 || length < 0 {
		return api.Entry{}, nil, refuse(api.CodeInvalidRequest, "the offset and the length cannot be negative")
	} else if at.Entry.Kind != jetstreamfs.File {
		return api.Entry{}, nil, refuse("EISDIR", "%q: Is a directory", changes.Path(at.Path))
	}
	if length == 0 || length > chunks.MaxSize {
		length = chunks.MaxSize
	}
	entry := at.Describe()
	entry.Offset, entry.Attached = offset, int(max(0, min(length, entry.Size-offset)))
	data, err := appendRange(ctx, nil, at, entry)
	return entry, data, err
}

// appendRange appends the bytes that an entry says are attached.
func appendRange(ctx context.Context, to []byte, file Place, entry api.Entry) (_ []byte, err error) {
	to = slices.Grow(to, entry.Attached)
	if int64(entry.Attached) == entry.Size && file.Mounted == nil { // Whole files pass the cache by, which an export would only flush.
		buffer := bytes.NewBuffer(to)
		err = file.Tree.Copy(ctx, buffer, file.Entry.Content)
		to = buffer.Bytes()
	} else if start := len(to); entry.Attached > 0 {
		to = to[:start+entry.Attached]
		_, err = file.open(ctx).ReadAt(to[start:], entry.Offset)
	}
	if err != nil {
		return nil, fmt.Errorf("%q: %w", entry.Path, err)
	}
	return to, nil
}

// Find returns a page of what is below a place, and any content that was asked for.
func Find(ctx context.Context, at Place, request api.FindRequest) (listing api.Listing, attached []byte, err error) {
	if request.Depth < 0 || request.Limit < 0 || !slices.Contains([]string{"", api.TypeFile, api.TypeDir, api.TypeSymlink}, request.Type) {
		return api.Listing{}, nil, refuse(api.CodeInvalidRequest, "depth and limit cannot be negative, and type is one of file, dir and symlink")
	}
	listing.Entries = []api.Entry{}
	room := PageBytes
	w := walk{Place: at, depth: request.Depth}
	w.visit = func(found Place, offset int64) (err error) {
		entry := found.Describe()
		if request.Type != "" && entry.Type != request.Type {
			return nil
		}
		var rest int64
		if request.Contents {
			rest = max(0, found.size()-offset)
		}
		room -= EntrySize(entry)
		// A file is split over pages only if it is large, or its chunks would be read twice.
		crowded := len(listing.Entries) > 0 && rest > int64(room)
		if room < 0 || crowded || (request.Limit > 0 && len(listing.Entries) == request.Limit) {
			return pageFull(offset)
		}
		if rest > 0 {
			entry.Offset, entry.Attached = offset, int(min(rest, int64(room)))
			if attached == nil {
				attached = make([]byte, 0, min(PageBytes, at.Entry.Usage().Bytes+int64(entry.Attached)))
			}
			if attached, err = appendRange(ctx, attached, found, entry); err != nil {
				return err
			}
		}
		listing.Entries, room = append(listing.Entries, entry), room-entry.Attached
		if int64(entry.Attached) < rest {
			return pageFull(offset + int64(entry.Attached))
		}
		return nil
	}
	listing.Cursor, err = w.page(ctx, request.Filter, request.Cursor)
	return listing, attached, err
}
