package source

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// pull signs in as docker would, with the user's own configuration.
func pull(ctx context.Context, reference string, platform v1.Platform) (*Image, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(parsed, remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	blobs, err := image.Layers()
	if err != nil {
		return nil, err
	}
	layers := make([]layer, len(blobs))
	for i, blob := range blobs {
		layers[i].open = blob.Compressed
	}
	return configured(config, layers, platform)
}
