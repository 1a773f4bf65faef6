// Package version says which build of Berth a program is.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version takes the place of the module's, if the linker sets it: -X github.com/berth/berth/internal/version.version=v1.2.3
var version string

// A Build describes the running program.
type Build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Current returns the running program's build. Go names one that is no release after its commit, and adds +dirty if files differed.
func Current() Build {
	build := Build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = cmp.Or(version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				build.Commit = setting.Value
			}
		}
	}
	build.Version = cmp.Or(build.Version, "(devel)")
	return build
}

// Line returns what a program prints for --version.
func Line(program string) string {
	build := Current()
	return fmt.Sprintf("%s %s %s %s", program, build.Version, build.Go, build.Platform)
}
