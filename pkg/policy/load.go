package policy

import (
	"context"
	_ "embed"
	"encoding/json"
	"path/filepath"

	"github.com/berth/berth/internal/policysource"
)

//go:embed berth.rego
var builtIn string

// No operator's file can have this name, since theirs end in ".rego" or have no slash.
const builtInName = "berth/built-in"

// Load returns the built-in policy, extended by the Rego files, folders and bundles that a list of paths names,
// as in BERTH_POLICY. The list may be empty. An error gives the file and line.
func Load(ctx context.Context, paths string) (*Engine, error) {
	all, err := policysource.Read(filepath.SplitList(paths))
	if err != nil {
		return nil, err
	}
	return extend(ctx, all)
}

// Adopt is Parse, but with this version's built-in policy in place of the archive's.
func Adopt(ctx context.Context, archive []byte) (*Engine, error) {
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
	return Parse(ctx, archive)
}
