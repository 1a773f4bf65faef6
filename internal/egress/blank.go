package egress

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

// A shorter secret would be found by chance in downloads, which blanking it would spoil.
const minBlankedBytes = 8

func blankText(text string, secrets []string) string {
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret)))
	}
	return text
}

// conceal keeps a secret out of an error that quotes what a server said.
func conceal(err error, secrets []string) error {
	if text := blankText(err.Error(), secrets); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// blankResponse has stars take the place of any secret that the server echoes as it got it.
func blankResponse(response *http.Response, secrets []string) error {
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minBlankedBytes })
	if len(secrets) == 0 {
		return nil
	}
	response.Status = blankText(response.Status, secrets)
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = blankText(value, secrets)
		}
	}
	if response.Body == http.NoBody {
		return nil
	}
	body := &blankingBody{ReadCloser: response.Body, from: response.Body, secrets: secrets}
	if response.Header.Get("Content-Encoding") == "gzip" { // Some servers compress whatever they are told.
		inflated, err := gzip.NewReader(response.Body)
		if err != nil {
			return err
		}
		body.from, response.ContentLength = inflated, -1
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
	}
	if socket, upgraded := response.Body.(io.Writer); upgraded {
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, socket}
	} else {
		response.Body = body
	}
	body.trailer = &response.Trailer
	return nil
}

// A blankingBody holds back only an ending that could be the start of a secret, so that streams stay prompt.
type blankingBody struct {
	io.ReadCloser
	from    io.Reader
	trailer *http.Header
	secrets []string

	// ready is the part of pending that may be given out.
	buffer, pending []byte
	ready           int
	err             error
}

func (b *blankingBody) Read(p []byte) (int, error) {
	for b.ready == 0 && b.err == nil {
		b.fill()
	}
	if b.ready == 0 {
		return 0, b.err
	}
	n := copy(p, b.pending[:b.ready])
	b.pending, b.ready = b.pending[n:], b.ready-n
	return n, nil
}

func (b *blankingBody) fill() {
	const readBytes = 64 << 10
	b.buffer = slices.Grow(append(b.buffer[:0], b.pending...), readBytes)
	n, err := b.from.Read(b.buffer[len(b.buffer):cap(b.buffer)])
	b.pending = b.buffer[:len(b.buffer)+n]
	b.ready = len(b.pending)
	for _, secret := range b.secrets {
		sought := []byte(secret)
		for rest := b.pending; ; {
			at := bytes.Index(rest, sought)
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], strings.Repeat("*", len(secret))):]
		}
		for start := max(len(b.pending)-len(sought)+1, 0); start < b.ready && !errors.Is(err, io.EOF); start++ {
			if bytes.HasPrefix(sought, b.pending[start:]) {
				b.ready = start
			}
		}
	}
	if err != nil {
		b.err = conceal(err, b.secrets)
		clear(*b.trailer) // They arrive with the end, unblanked.
	}
}
