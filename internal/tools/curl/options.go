package curl

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/proc"
)

// An output is where -o or -O sends a body.
type output struct {
	path       string
	remoteName bool
}

type options struct {
	urls    []string
	outputs []output

	silent, showError, noMeter, fail, follow, head, compressed, createDirs, noGlob, retry, httpsOnly bool
	method, agent, referer, user, cookie, byteRange, writeOut                                        string
	headers                                                                                          []string
	maxRedirects                                                                                     int
	// patience is the shortest of the time limits, or zero.
	patience time.Duration
}

var (
	wholeNumber = regexp.MustCompile(`^\d{1,6}$`)
	seconds     = regexp.MustCompile(`^\d{1,6}(\.\d+)?$`)
	headerLine  = regexp.MustCompile(`^([\w-]+): *([!-~](?:[ -~]*[!-~])?)?$`)
	byteRange   = regexp.MustCompile(`^(\d+-\d*|-\d+)$`)
	// ownHeaders change how a request is framed or routed.
	ownHeaders = regexp.MustCompile(`^(Host|Connection|Keep-Alive|Te|Trailer|Transfer-Encoding|Upgrade|Expect|Content-Length|Proxy-.*)$`)
)

func parseOptions(p *proc.Proc) options {
	o, f := options{agent: "curl/7.88.1", maxRedirects: 50}, p.Flags()
	need := func(ok bool, name string) {
		if !ok {
			p.Decline("%s with that value", name)
		}
	}
	for names, set := range map[string]*bool{
		"-s --silent": &o.silent, "-S --show-error": &o.showError, "--no-progress-meter": &o.noMeter, "-f --fail": &o.fail,
		"-L --location": &o.follow, "-I --head": &o.head, "--compressed": &o.compressed, "--create-dirs": &o.createDirs, "-g --globoff": &o.noGlob,
	} {
		f.Bool(names, set)
	}
	// Certificates are always verified here, and a request that fails declines.
	f.Ignore("-k --insecure --tlsv1.2 --http1.1 -N --no-buffer --retry-connrefused")
	for names, set := range map[string]*string{
		"-X --request": &o.method, "-A --user-agent": &o.agent, "-e --referer": &o.referer, "-u --user": &o.user,
		"-r --range": &o.byteRange, "-w --write-out": &o.writeOut,
	} {
		f.Value(names, func(value string) { need(value != "", names); *set = value })
	}
	f.Value("-b --cookie", func(text string) { need(strings.Contains(text, "=") && o.cookie == "", "-b"); o.cookie = text })
	f.Value("-H --header", func(line string) { o.headers = append(o.headers, line) })
	f.Value("-o --output", func(path string) {
		need(path != "" && !strings.Contains(path, "#") && (path == "-" || path[0] != '-'), "-o")
		o.outputs = append(o.outputs, output{path: path})
	})
	f.On("-O --remote-name", func() { o.outputs = append(o.outputs, output{remoteName: true}) })
	f.Value("--url", func(text string) { o.urls = append(o.urls, text) })
	f.Value("--proto", func(list string) { need(list == "=https", "--proto"); o.httpsOnly = true })
	f.Value("--retry --retry-delay --retry-max-time", func(n string) { need(wholeNumber.MatchString(n), "--retry"); o.retry = true })
	f.Value("--max-redirs", func(n string) { need(wholeNumber.MatchString(n), "--max-redirs"); o.maxRedirects, _ = strconv.Atoi(n) })
	f.Value("-m --max-time --connect-timeout", func(text string) {
		need(seconds.MatchString(text), "--max-time")
		if limit, _ := time.ParseDuration(text + "s"); limit > 0 && (o.patience == 0 || limit < o.patience) {
			o.patience = limit
		}
	})
	for _, arg := range p.Args[1:] {
		if name, _, attached := strings.Cut(arg, "="); attached && strings.HasPrefix(name, "--") || arg == "--" {
			p.Decline("%s written that way", name) // Unlike getopt, curl takes no --name=value.
		}
	}
	operands := f.Parse(p.Args[1:])
	need(len(o.urls) == 0 || len(operands) == 0, "--url")
	need(o.method == "" || o.method == http.MethodGet && !o.head, "-X")
	need(o.user == "" || strings.Contains(o.user, ":") && !strings.Contains(o.user, ";"), "-u")
	need(o.byteRange == "" || byteRange.MatchString(o.byteRange), "-r")
	need(!strings.Contains(o.referer, ";auto"), "-e")
	if o.urls = append(o.urls, operands...); len(o.urls) == 0 || len(o.outputs) > len(o.urls) {
		p.Decline("without a URL for each output")
	}
	return o
}

// header returns a request's header. Credentials go only to the server that the user named.
func (o *options) header(p *proc.Proc, trusted bool) http.Header {
	header := http.Header{"User-Agent": {o.agent}, "Accept": {"*/*"}}
	setIf := func(given bool, name, value string) {
		if given {
			header.Set(name, value)
		}
	}
	setIf(o.user != "", "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(o.user)))
	setIf(o.referer != "", "Referer", o.referer)
	setIf(o.cookie != "", "Cookie", o.cookie)
	setIf(o.byteRange != "", "Range", "bytes="+o.byteRange)
	setIf(o.compressed, "Accept-Encoding", "deflate, gzip, br, zstd")
	given := map[string]bool{}
	for _, line := range o.headers {
		m := headerLine.FindStringSubmatch(line)
		if m == nil {
			p.Decline("-H with that value")
		}
		name := http.CanonicalHeaderKey(m[1])
		if ownHeaders.MatchString(name) || given[name] {
			p.Decline("-H %s", name)
		}
		if given[name] = true; m[2] != "" || name == "User-Agent" { // Go leaves out an empty one, and adds its own for none.
			header.Set(name, m[2])
		} else {
			header.Del(name)
		}
	}
	if !trusted {
		if o.cookie != "" {
			p.Decline("-b with a redirect to another server")
		}
		header.Del("Authorization")
		header.Del("Cookie")
	}
	return header
}
