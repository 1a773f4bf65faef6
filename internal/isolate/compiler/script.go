package compiler

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"unicode/utf16"

	"github.com/evanw/esbuild/pkg/api"
)

// MaxScriptBytes bounds the source of a Script.
const MaxScriptBytes = 16 << 20

// A Script is TypeScript, or JavaScript with JSX.
type Script struct {
	// Extension is that of its file, such as ".ts".
	Extension string
	Source    string
	// CommonJS turns its imports and exports into require and module.exports.
	CommonJS bool
}

// Transpiled is JavaScript, with the mappings of its source map.
type Transpiled struct {
	Code     string `json:"code"`
	Mappings string `json:"mappings"`
}

// Transpile has esbuild turn one file into JavaScript. It reads no other. A fault in the script is a *Refusal.
func (p *Pool) Transpile(ctx context.Context, script Script) (Transpiled, error) {
	if len(script.Source) > MaxScriptBytes {
		return Transpiled{}, &Refusal{Reason: fmt.Sprintf("it is larger than %d MiB", MaxScriptBytes>>20)}
	}
	done, err := takeTurn(ctx, p.scriptTurns)
	if err != nil {
		return Transpiled{}, err
	}
	defer done()
	answer, err := p.ask(ctx, request{Script: &script})
	return answer.Script, err
}

func transpile(script Script) (Transpiled, error) {
	options := api.TransformOptions{
		Sourcefile: "source" + path.Ext(script.Extension), Loader: api.LoaderTS, JSX: api.JSXAutomatic, Target: api.ESNext, Charset: api.CharsetUTF8,
		Sourcemap: api.SourceMapExternal, SourcesContent: api.SourcesContentExclude, LogLevel: api.LogLevelSilent,
		Supported: map[string]bool{"decorators": false},
	}
	switch script.Extension {
	case ".tsx":
		options.Loader = api.LoaderTSX
	case ".jsx":
		options.Loader = api.LoaderJSX
	case ".js", ".mjs":
		options.Loader = api.LoaderJS
	}
	if script.CommonJS {
		options.Format = api.FormatCommonJS
	}
	result := api.Transform(script.Source, options)
	if len(result.Errors) > 0 {
		first := result.Errors[0]
		refusal := &Refusal{Reason: fmt.Sprintf("%.300s", first.Text)}
		if at := first.Location; at != nil {
			before := at.LineText[:min(at.Column, len(at.LineText))]
			refusal.Line, refusal.Column = at.Line, len(utf16.Encode([]rune(before)))+1
		}
		return Transpiled{}, refusal
	}
	if len(result.Code)+len(result.Map) > 4*MaxScriptBytes {
		return Transpiled{}, &Refusal{Reason: fmt.Sprintf("it grows to more than %d MiB", 4*MaxScriptBytes>>20)}
	}
	transpiled := Transpiled{Code: string(result.Code)}
	return transpiled, json.Unmarshal(result.Map, &transpiled)
}
