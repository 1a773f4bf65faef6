package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/proto"
)

// An otlpClient sends spans to a collector over HTTP. OpenTelemetry's own client for that links all of gRPC,
// which every run of the berth command would pay for.
type otlpClient struct {
	url     string
	header  http.Header
	gzip    bool
	timeout time.Duration
	client  http.Client
}

// otlpSetting returns one of the exporter's variables. That for traces comes before that for all signals.
func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// newOTLPClient's errors quote no endpoint and no header, which may hold credentials.
func newOTLPClient() (_ *otlpClient, err error) {
	c := &otlpClient{url: os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), gzip: otlpSetting("COMPRESSION") == "gzip"}
	if c.url == "" {
		c.url = strings.TrimSuffix(cmp.Or(otlpSetting("ENDPOINT"), "http://localhost:4318"), "/") + "/v1/traces"
	}
	if parsed, err := url.Parse(c.url); err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://collector:4318")
	}
	if protocol := otlpSetting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.40q, and only http/protobuf is supported", protocol)
	}
	milliseconds, err := strconv.ParseUint(cmp.Or(otlpSetting("TIMEOUT"), "10000"), 10, 31)
	if c.timeout = time.Duration(milliseconds) * time.Millisecond; err != nil || c.timeout == 0 {
		return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT must be a positive number of milliseconds")
	}
	if c.header, err = parseHeaders(otlpSetting("HEADERS")); err != nil {
		return nil, err
	}
	if c.header.Set("Content-Type", "application/x-protobuf"); c.gzip {
		c.header.Set("Content-Encoding", "gzip")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, err = collectorTLS()
	// A redirect would take the headers to whichever host it names.
	c.client = http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c, err
}

func parseHeaders(list string) (http.Header, error) {
	header := http.Header{}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, paired := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if name = strings.TrimSpace(name); !paired || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS must be NAME=VALUE pairs with commas between, the values percent-encoded")
		}
		header.Add(name, value)
	}
	return header, nil
}

func collectorTLS() (*tls.Config, error) {
	config := &tls.Config{}
	if file := otlpSetting("CERTIFICATE"); file != "" {
		authorities, err := os.ReadFile(file)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %w", cmp.Or(err, errors.New("the file holds no certificate")))
		}
	}
	if file := otlpSetting("CLIENT_CERTIFICATE"); file != "" {
		pair, err := tls.LoadX509KeyPair(file, otlpSetting("CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (*otlpClient) Start(context.Context) error { return nil }

func (c *otlpClient) Stop(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}

// UploadTraces tries until the timeout, for as long as the collector is away or busy.
func (c *otlpClient) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	// On the wire, this is an ExportTraceServiceRequest.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if c.gzip {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // A buffer takes all.
		_ = packer.Close()
		body = packed.Bytes()
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		again, wait, err := c.post(ctx, body)
		if !again {
			return err
		}
		select {
		case <-time.After(max(pause, wait)):
		case <-ctx.Done():
			return err
		}
	}
}

var retryable = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

func (c *otlpClient) post(ctx context.Context, body []byte) (again bool, wait time.Duration, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return false, 0, err
	}
	request.Header = c.header.Clone()
	response, err := c.client.Do(request)
	if err != nil {
		return true, 0, cmp.Or(errors.Unwrap(err), err) // The wrapper quotes the URL.
	}
	defer response.Body.Close()
	if _, _ = io.CopyN(io.Discard, response.Body, 64<<10); response.StatusCode/100 == 2 {
		return false, 0, nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return slices.Contains(retryable, response.StatusCode), time.Duration(seconds) * time.Second, fmt.Errorf("the collector answered %s", response.Status)
}
