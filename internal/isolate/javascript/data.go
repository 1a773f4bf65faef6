package javascript

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"unicode/utf8"

	"github.com/nlnwa/whatwg-url/url"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/berth/berth/internal/isolate/compiler"
	"github.com/berth/berth/internal/isolate/quickjs"
)

// dataFunctions compute what would be slow or long in the engine.
var dataFunctions = map[string]function{
	"encode":   func(_ *session, a args) (any, error) { return a.Bytes(0), nil },
	"decode":   func(_ *session, a args) (any, error) { return quickjs.Text(a.Bytes(0)), nil },
	"isUTF8":   func(_ *session, a args) (any, error) { return utf8.Valid(a.Bytes(0)), nil },
	"random":   func(_ *session, a args) (any, error) { return rand.Read(a.Bytes(0)) },
	"digest":   digest,
	"parseURL": parseURL,
	"collate":  (*session).collate,
}

// decodeArgument decodes JSON, of which Go makes several times as many bytes.
func decodeArgument(a args, i, limit int, into any) error {
	text := a.Bytes(i)
	if len(text) > limit {
		return fmt.Errorf("the arguments are over the limit of %d MiB", limit>>20)
	}
	return json.Unmarshal(text, into)
}

var digests = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	"sha3-256": func() hash.Hash { return sha3.New256() }, "sha3-384": func() hash.Hash { return sha3.New384() },
	"sha3-512": func() hash.Hash { return sha3.New512() },
}

// digest takes an algorithm, data, and the key if it is an HMAC.
func digest(_ *session, a args) (any, error) {
	algorithm := digests[a.String(0)]
	if algorithm == nil {
		return nil, errors.New("no such digest")
	}
	sum := algorithm()
	if a.Has(2) {
		sum = hmac.New(algorithm, a.Bytes(2))
	}
	sum.Write(a.Bytes(1))
	return sum.Sum(nil), nil
}

// maxURLBytes bounds the time of the parser, which nothing can interrupt.
const maxURLBytes = 64 << 10

var urlSetters = map[string]func(*url.Url, string){
	"protocol": (*url.Url).SetProtocol, "username": (*url.Url).SetUsername, "password": (*url.Url).SetPassword,
	"host": (*url.Url).SetHost, "hostname": (*url.Url).SetHostname, "port": (*url.Url).SetPort,
	"pathname": (*url.Url).SetPathname, "search": (*url.Url).SetSearch, "hash": (*url.Url).SetHash,
}

// parseURL takes a URL, a base or nothing, and perhaps a part to set with its value. It returns the parts,
// or nothing for an invalid URL.
func parseURL(_ *session, a args) (any, error) {
	input, base, value := a.String(0), a.String(1), a.String(3)
	if max(len(input), len(base), len(value)) > maxURLBytes {
		return nil, fmt.Errorf("the URL is over the limit of %d KiB", maxURLBytes>>10)
	}
	parse := url.Parse
	if a.Has(1) {
		parsedBase, err := url.Parse(base)
		if err != nil {
			return nil, nil
		}
		parse = parsedBase.Parse
	}
	u, err := parse(input)
	if err != nil {
		return nil, nil
	}
	if set := urlSetters[a.String(2)]; set != nil {
		set(u, value)
	}
	return map[string]string{
		"href": u.Href(false), "protocol": u.Protocol(), "username": u.Username(), "password": u.Password(), "host": u.Host(),
		"hostname": u.Hostname(), "port": u.Port(), "pathname": u.Pathname(), "search": u.Search(), "hash": u.Hash(),
	}, nil
}

// maxCollatedBytes bounds the texts that are compared, of which the collator makes many times as much.
const maxCollatedBytes = 1 << 20

// collate takes two texts, and whether to read numbers, to ignore case and to ignore accents. It compares them as English does.
func (s *session) collate(a args) (any, error) {
	first, second := a.String(0), a.String(1)
	if max(len(first), len(second)) > maxCollatedBytes {
		return nil, fmt.Errorf("localeCompare takes at most %d MiB of text", maxCollatedBytes>>20)
	}
	chosen := [3]bool{a.Bool(2), a.Bool(3), a.Bool(4)}
	if s.collators[chosen] == nil {
		var options []collate.Option
		for i, option := range []collate.Option{collate.Numeric, collate.IgnoreCase, collate.IgnoreDiacritics} {
			if chosen[i] {
				options = append(options, option)
			}
		}
		if s.collators == nil {
			s.collators = map[[3]bool]*collate.Collator{}
		}
		s.collators[chosen] = collate.New(language.English, options...)
	}
	return s.collators[chosen].CompareString(first, second), nil
}

// transpile takes an extension, a source, and whether to make CommonJS. It returns the code, or a fault with its place.
func (s *session) transpile(a args) (any, error) {
	script := compiler.Script{Extension: a.String(0), Source: a.String(1), CommonJS: a.Bool(2)}
	// With the tenant in the key, no job can tell by the time what another tenant's have run.
	considered := script.Source[:min(len(script.Source), compiler.MaxScriptBytes+1)] // A longer one is refused.
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %t %s", s.attempt.Tenant, script.Extension, script.CommonJS, considered))
	if transpiled, ok := s.engine.transpiled.Get(key); ok {
		return transpiled, nil
	}
	transpiled, err := s.engine.opts.Compiler.Transpile(s.ctx, script)
	if refusal, ok := errors.AsType[*compiler.Refusal](err); ok {
		return map[string]any{"fault": refusal.Reason, "line": refusal.Line, "column": refusal.Column}, nil
	} else if err != nil {
		s.cancel(err)
		return nil, err
	}
	const entryCost = 256
	s.engine.transpiled.Put(key, transpiled, int64(entryCost+len(transpiled.Code)+len(transpiled.Mappings)))
	return transpiled, nil
}
