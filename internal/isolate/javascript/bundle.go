package javascript

import (
	"embed"
	"errors"
	"path"

	"github.com/evanw/esbuild/pkg/api"
)

//go:embed runtime/*.ts
var runtimeFiles embed.FS

// runtimeName is the file of the runtime's frames, by which runtime/stack.ts leaves them out of traces.
const runtimeName = "berth:runtime"

// bundleRuntime joins the runtime's files into one script. They are ours, so esbuild may run in this process.
func bundleRuntime() (string, error) {
	embedded := api.Plugin{Name: "embedded", Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: "."}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			return api.OnResolveResult{Path: path.Join("runtime", args.Path), Namespace: "embedded"}, nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: "."}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			data, err := runtimeFiles.ReadFile(args.Path)
			source := string(data)
			return api.OnLoadResult{Contents: &source, Loader: api.LoaderTS}, err
		})
	}}
	result := api.Build(api.BuildOptions{
		EntryPoints: []string{"main.ts"}, Bundle: true, Format: api.FormatIIFE, KeepNames: true, Banner: map[string]string{"js": `"use strict";`},
		Plugins: []api.Plugin{embedded}, AbsWorkingDir: "/", TsconfigRaw: "{}", LogLevel: api.LogLevelSilent,
	})
	if len(result.Errors) > 0 {
		return "", errors.New(api.FormatMessages(result.Errors, api.FormatMessagesOptions{})[0])
	}
	return string(result.OutputFiles[0].Contents), nil
}
