package publish

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/pkg/chunks"
)

// Pattern is where the gateway serves a Shelf.
const Pattern = "GET /" + folder + "/{tenant}/{copy}/{name}"

// A browser shows these, since none can hold a script. It saves anything else.
var shown = map[string]string{
	".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp",
	".mp4": "video/mp4", ".webm": "video/webm", ".mp3": "audio/mpeg", ".wav": "audio/wav",
	".txt": plainText, ".log": plainText, ".md": plainText, ".diff": plainText, ".patch": plainText, ".json": plainText,
}

const plainText = "text/plain; charset=utf-8"

func presentation(name string) (mediaType, disposition string) {
	mediaType, disposition = "application/octet-stream", "attachment"
	if known, ok := shown[strings.ToLower(path.Ext(name))]; ok {
		mediaType, disposition = known, "inline"
	}
	return mediaType, mime.FormatMediaType(disposition, map[string]string{"filename": name})
}

// sign covers the expiry too, which is in the stem.
func (s *Shelf) sign(stem, name string, size int64) string {
	mac := hmac.New(sha256.New, []byte("publish "+s.key))
	fmt.Fprintf(mac, "%q %q %d", stem, name, size)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (s *Shelf) link(stem string, file File) string {
	size := file.Content.Size()
	return fmt.Sprintf("%s/%s/%s?size=%d&signature=%s", s.origin, stem, url.PathEscape(file.Name), size, s.sign(stem, file.Name, size))
}

// ServeHTTP serves the links that the store could not make itself. Its refusals are for people, in plain text.
func (s *Shelf) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	stem, name := folder+"/"+r.PathValue("tenant")+"/"+r.PathValue("copy"), r.PathValue("name")
	size, _ := strconv.ParseInt(r.URL.Query().Get("size"), 10, 64)
	if !hmac.Equal([]byte(r.URL.Query().Get("signature")), []byte(s.sign(stem, name, size))) {
		http.Error(w, "This link is not valid. It may have been cut short.", http.StatusForbidden)
		return
	}
	first, _ := parse(chunks.Object{Name: partName(stem, 0)})
	if _, err := s.store.Get(r.Context(), first.Name, 0, 1); expired(first) || errors.Is(err, fs.ErrNotExist) {
		http.Error(w, "This link has expired, or was withdrawn.", http.StatusGone)
		return
	} else if err != nil {
		http.Error(w, "The file cannot be read just now.", http.StatusServiceUnavailable)
		return
	}
	mediaType, disposition := presentation(name)
	for header, value := range map[string]string{
		"Content-Type": mediaType, "Content-Disposition": disposition, "ETag": `"` + r.PathValue("copy") + `"`, "Cache-Control": "private, no-cache",
		"Content-Security-Policy": "default-src 'none'; media-src 'self'; sandbox", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
	} {
		w.Header().Set(header, value)
	}
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(parts{r.Context(), s.store, stem}, 0, size))
}

// parts reads a copy.
type parts struct {
	ctx   context.Context
	store chunks.Store
	stem  string
}

func (p parts) ReadAt(into []byte, offset int64) (n int, _ error) {
	for n < len(into) {
		at := offset + int64(n)
		data, err := p.store.Get(p.ctx, partName(p.stem, at/partBytes), at%partBytes, len(into)-n)
		if err != nil {
			return n, err
		} else if len(data) == 0 {
			return n, io.ErrUnexpectedEOF
		}
		n += copy(into[n:], data)
	}
	return n, nil
}
