package policy

import (
	"context"
	_ "embed"
	"encoding/json"

	"github.com/berth/berth/internal/policysource"
)

//go:embed berth.rego
var builtIn string

// No operator's file can have this name, since theirs end in ".rego" or have no slash.
const builtInName = "berth/built-in"

// Load returns the built-in policy, extended by the Rego files, folders and bundles at the paths, of which
// there may be none. An error gives the file and line.
func Load(ctx context.Context, paths []string) (*Engine, error) {
	all, err := policysource.Read(paths)
	if err != nil {
		return nil, err
	}
	return extend(ctx, all)
}

// ParseOptions configure Parse.
type ParseOptions struct {
	// Upgrade puts this release's built-in policy in place of the archive's, which may give another revision.
	Upgrade bool
}

// Parse reverses Engine.Archive.
func Parse(ctx context.Context, archive []byte, opts ParseOptions) (*Engine, error) {
	if !opts.Upgrade {
		return compile(ctx, archive)
	}
	all, err := policysource.Decode(archive)
	if err != nil {
		return nil, err
	}
	return extend(ctx, all)
}

// extend puts the built-in part in the archive, so that a revision means the same to every process.
func extend(ctx context.Context, all policysource.Sources) (*Engine, error) {
	all.Modules[builtInName] = builtIn
	archive, err := json.Marshal(all)
	if err != nil {
		return nil, err
	}
	return compile(ctx, archive)
}
