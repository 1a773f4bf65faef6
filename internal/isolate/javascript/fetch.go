package javascript

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/job"
)

const (
	// maxFetches is how many of a job's requests are under way at once. The rest wait.
	maxFetches   = 32
	maxRedirects = 20
	// maxRequestHead bounds the URL and headers of a request.
	maxRequestHead = 1 << 20
)

type fetchRequest struct {
	URL, Method, Redirect string
	Headers               [][2]string
}

type fetchResponse struct {
	Status     int         `json:"status"`
	StatusText string      `json:"statusText"`
	URL        string      `json:"url"`
	Redirected bool        `json:"redirected"`
	Headers    http.Header `json:"headers"`
}

// fetch takes a task's ID, a request as JSON, and its body.
func (s *session) fetch(a args) (any, error) {
	var asked fetchRequest
	if err := decodeArgument(a, 1, maxRequestHead, &asked); err != nil {
		return nil, err
	}
	if s.attempt.Net == nil {
		return nil, &quickjs.Error{Code: "ERR_NETWORK_REFUSED", Message: "this job has no network"}
	}
	request, err := http.NewRequest(asked.Method, asked.URL, bytes.NewReader(bytes.Clone(a.Bytes(2))))
	if err != nil {
		return nil, err
	}
	for _, header := range asked.Headers {
		request.Header.Add(header[0], header[1])
	}
	// A redirect keeps the method or makes it GET, so the first request decides.
	if request.Method != http.MethodGet {
		if err := s.attempt.BeforeEffect(); err != nil {
			s.cancel(err)
			return nil, err
		}
	}
	if s.fetches == nil {
		s.fetches = make(chan struct{}, maxFetches)
	}
	return nil, s.start(int(a.Int(0)), len(a.Bytes(1))+int(request.ContentLength), func(ctx context.Context, body *collector) (any, error) {
		select {
		case s.fetches <- struct{}{}:
			defer func() { <-s.fetches }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		response, err := send(s.attempt.Net.Transport, request.WithContext(ctx), asked.Redirect, body)
		return response, describeFetchError(err)
	})
}

func send(transport http.RoundTripper, request *http.Request, redirect string, body *collector) (*fetchResponse, error) {
	answer := &fetchResponse{}
	client := http.Client{Transport: transport, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		switch {
		case redirect == "manual":
			return http.ErrUseLastResponse
		case redirect == "error":
			return errors.New("unexpected redirect")
		case len(earlier) > maxRedirects:
			return errors.New("redirect count exceeded")
		}
		if request.Header.Get("Referer") == "" {
			next.Header.Del("Referer")
		}
		if next.URL.Scheme != request.URL.Scheme || next.URL.Host != request.URL.Host { // Go would keep these for a subdomain or another port.
			next.Header.Del("Authorization")
			next.Header.Del("Cookie")
		}
		answer.Redirected = true
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	// The answer waits for as long as the script does not take it.
	if err := body.chargeBesides(headSize(response)); err != nil {
		return nil, err
	}
	final := *response.Request.URL
	final.Fragment, final.RawFragment = "", ""
	answer.Status, answer.URL, answer.Headers = response.StatusCode, final.String(), response.Header
	_, answer.StatusText, _ = strings.Cut(response.Status, " ")
	plain, err := decompress(response)
	if err == nil {
		_, err = io.Copy(body, plain)
	} else if errors.Is(err, io.EOF) { // There is no body to decompress.
		err = nil
	}
	return answer, err
}

func headSize(response *http.Response) int64 {
	const lineCost = 128
	size := len(response.Status) + len(response.Request.URL.String())
	for name, values := range response.Header {
		for _, value := range values {
			size += lineCost + len(name) + len(value)
		}
	}
	return int64(size)
}

func decompress(response *http.Response) (io.Reader, error) {
	switch strings.ToLower(response.Header.Get("Content-Encoding")) {
	case "gzip", "x-gzip":
		return gzip.NewReader(response.Body)
	case "deflate":
		if response.Body != http.NoBody {
			return zlib.NewReader(response.Body)
		}
	}
	return response.Body, nil
}

func describeFetchError(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if refusal, ok := errors.AsType[*job.Refusal](err); ok {
		return &quickjs.Error{Code: "ERR_NETWORK_REFUSED", Message: refusal.Reason}
	} else if err == nil || errors.As(err, new(*abandon.LimitError)) {
		return err
	}
	return errors.New(err.Error()) // An error number within it is not a file's.
}
