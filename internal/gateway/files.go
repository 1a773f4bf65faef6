package gateway

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/berth/berth/internal/sniff"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// Each range may cost a round trip, so a request for more gets the whole file, as HTTP allows.
const maxRanges = 16

type fileRequest struct {
	api.Ref
	Path api.Text `json:"path"`
}

func (x *exchange) at(ref api.Ref) client.Workspace {
	return x.client.Workspace(ref.Workspace).At(ref.Revision)
}

// download has a browser save the reply. A workspace's bytes are never a page of this origin.
func (x *exchange) download(name string) {
	x.w.Header().Set("Content-Type", mediaBytes)
	x.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

func etag(version string) string { return `"` + version + `"` }

func readFile(x *exchange, request fileRequest) error {
	file, err := x.at(request.Ref).Open(x.ctx, string(request.Path))
	if err != nil {
		return err
	}
	if strings.Count(x.r.Header.Get("Range"), ",") >= maxRanges {
		x.r.Header.Del("Range")
	}
	x.download(path.Base(string(request.Path)))
	x.w.Header().Set("ETag", etag(file.Entry.Version))
	x.w.Header().Set("Cache-Control", "private, no-cache")
	// No time is given, since a job can set any. If a read fails, the reply falls short of its Content-Length.
	content := &contentWriter{ResponseWriter: x.w}
	http.ServeContent(content, x.r, "", time.Time{}, file)
	switch content.refused {
	case 0:
		return nil
	case http.StatusPreconditionFailed:
		return refuse(api.CodeChanged, "the file is no longer the version in If-Match")
	}
	return refuse(codeRange, "the range is malformed, or beyond the file's %d bytes", file.Entry.Size)
}

// A contentWriter holds back the refusals of http.ServeContent, which are not JSON.
type contentWriter struct {
	http.ResponseWriter
	refused int
}

func (w *contentWriter) WriteHeader(status int) {
	if status >= http.StatusBadRequest {
		w.refused = status
	} else {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *contentWriter) Write(p []byte) (int, error) {
	if w.refused != 0 {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

type writeRequest struct {
	api.WorkspaceRequest
	Path   api.Text  `json:"path"`
	Append bool      `json:"append,omitempty"`
	Mode   *api.Mode `json:"mode,omitempty"`
}

// unheeded refuses headers that change what a request means, rather than carry out something else.
func (x *exchange) unheeded(headers ...string) error {
	for _, header := range headers {
		if x.r.Header.Get(header) != "" {
			return refuse(api.CodeInvalidRequest, "this route does not take the header %s", header)
		}
	}
	return nil
}

func writeFile(x *exchange, request writeRequest) error {
	match, noneMatch := x.r.Header.Get("If-Match"), x.r.Header.Get("If-None-Match")
	op := api.Op{Path: request.Path, Append: request.Append, Mode: request.Mode, IfVersion: strings.Trim(match, `"`), Exclusive: noneMatch != ""}
	if err := x.unheeded("Content-Range", "Content-Encoding", "If-Unmodified-Since"); err != nil {
		return err
	} else if (noneMatch != "" && noneMatch != "*") || (match != "" && (op.IfVersion == "" || strings.ContainsAny(match, "*,/"))) {
		return refuse(api.CodeInvalidRequest, "an upload takes If-Match with one ETag, or If-None-Match with *")
	}
	workspace := x.client.Workspace(request.Workspace)
	commit, err := workspace.Write(x.ctx, op, x.r.Body)
	if (op.Exclusive && errors.Is(err, fs.ErrExist)) || (match != "" && errors.Is(err, fs.ErrNotExist)) {
		return refuse(api.CodeChanged, "%v", err)
	} else if err != nil {
		return err
	}
	// The write has landed whether or not its caller may read it.
	if stat, err := workspace.At(decimal(commit.Revision)).Stat(x.ctx, string(request.Path)); err == nil {
		x.w.Header().Set("ETag", etag(stat.Version))
	}
	return x.reply(commit)
}

type deleteRequest struct {
	api.WorkspaceRequest
	Path      api.Text `json:"path"`
	Recursive bool     `json:"recursive,omitempty"`
	MissingOK bool     `json:"missing_ok,omitempty"`
}

func deleteFile(x *exchange, request deleteRequest) error {
	if err := x.unheeded("If-Match", "If-None-Match", "If-Unmodified-Since"); err != nil {
		return err
	}
	op := api.Op{Do: api.DoRemove, Path: request.Path, Recursive: request.Recursive, MissingOK: request.MissingOK}
	return x.pass(api.SubjectChange, api.ChangeRequest{Workspace: request.Workspace, Ops: []api.Op{op}})
}

type exportRequest struct {
	api.Ref
	Format  string   `json:"format,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

func exportArchive(x *exchange, request exportRequest) error {
	format := cmp.Or(request.Format, "tar")
	if format != "tar" && format != "tar.gz" && format != "zip" {
		return refuse(api.CodeInvalidRequest, "the format is tar, tar.gz or zip, and not %.40q", format)
	}
	// An archive's writer may write its ending even after an error, and then no status could tell of it.
	top, err := x.at(request.Ref).Stat(x.ctx, ".")
	if err != nil {
		return err
	}
	request.Revision = decimal(top.Revision)
	x.download(request.Workspace + "." + format)
	return x.buffered(func(out io.Writer) error {
		return x.at(request.Ref).ExportArchive(x.ctx, out, format, client.ExportOptions{Exclude: request.Exclude})
	})
}

// buffered holds back the start of a reply, so that an early error still gets its status.
func (x *exchange) buffered(write func(io.Writer) error) error {
	out := bufio.NewWriterSize(x.w, pieceBytes)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}

type importRequest struct {
	api.WorkspaceRequest
	Delete  bool     `json:"delete,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

func importArchive(x *exchange, request importRequest) error {
	buffered := bufio.NewReader(x.r.Body)
	archive := io.Reader(buffered)
	if start, _ := buffered.Peek(sniff.Bytes); sniff.IsZip(start) {
		caller, err := x.client.Status(x.ctx)
		if err != nil {
			return err
		}
		leave, err := zips.enter(caller.Tenant)
		if err != nil {
			return err
		}
		defer leave()
		archive = http.MaxBytesReader(nil, io.NopCloser(buffered), maxZipBytes)
	}
	imported, err := x.client.Workspace(request.Workspace).ImportArchive(x.ctx, archive, client.ImportOptions{Delete: request.Delete, Exclude: request.Exclude})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return refuse(api.CodeTooLarge, "a zip is limited to %d MiB: send a tar", maxZipBytes>>20)
	} else if _, ours := errors.AsType[*api.Error](err); err != nil && !ours {
		return refuse(api.CodeInvalidRequest, "the archive cannot be read: %.300v", err)
	} else if err != nil {
		return err
	}
	return x.reply(imported)
}
