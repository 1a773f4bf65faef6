package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	maxManifestBytes = 8 << 20
	maxManifests     = 256
)

// A bundle opens the files of a directory or an archive.
type bundle func(name string) (io.ReadCloser, error)

func (b bundle) has(name string) bool {
	file, err := b(name)
	return err == nil && file.Close() == nil
}

func (b bundle) decode(name string, into any) error {
	file, err := b(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(file, maxManifestBytes)).Decode(into); err != nil {
		return fmt.Errorf("the image's %.200q is damaged: %w", name, err)
	}
	return nil
}

// image returns the image in the bundle. If that is a root filesystem itself, whole opens it as a layer.
func (b bundle) image(file io.Closer, platform v1.Platform, whole func() (io.ReadCloser, error)) (image *Image, err error) {
	switch {
	case b.has("oci-layout"):
		image, err = b.ociImage(platform)
	case b.has("manifest.json") && !b.has("bin/bash") && !b.has("usr/bin/bash"):
		image, err = b.savedImage(platform)
	default:
		image = &Image{layers: []layer{{open: whole}}}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	image.file = file
	return image, nil
}

func exactlyOne(count int, platform v1.Platform) error {
	if count != 1 {
		return fmt.Errorf("the archive must hold one image for %s, and it has %d", platform, count)
	}
	return nil
}

func (b bundle) savedImage(platform v1.Platform) (*Image, error) {
	var saved []struct {
		Config string
		Layers []string
	}
	if err := b.decode("manifest.json", &saved); err != nil {
		return nil, err
	} else if err := exactlyOne(len(saved), platform); err != nil {
		return nil, err
	}
	return b.assemble(saved[0].Config, saved[0].Layers, platform)
}

func (b bundle) assemble(configName string, layerNames []string, platform v1.Platform) (*Image, error) {
	var config v1.ConfigFile
	if err := b.decode(configName, &config); err != nil {
		return nil, err
	}
	layers := make([]layer, len(layerNames))
	for i, name := range layerNames {
		if !b.has(name) {
			return nil, fmt.Errorf("the image lacks its layer %.200q", name)
		}
		layers[i].open = func() (io.ReadCloser, error) { return b(name) }
	}
	return configured(&config, layers, platform)
}

func blobName(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

func (b bundle) ociImage(platform v1.Platform) (*Image, error) {
	var images []string
	for names, read := []string{"index.json"}, 0; len(names) > 0; names, read = names[1:], read+1 {
		var index v1.IndexManifest
		if err := b.decode(names[0], &index); err != nil {
			return nil, err
		} else if read == maxManifests || len(index.Manifests) > maxManifests {
			return nil, fmt.Errorf("the image has more than %d manifests", maxManifests)
		}
		for _, listed := range index.Manifests {
			switch name := blobName(listed.Digest); {
			case listed.Platform != nil && !listed.Platform.Satisfies(platform):
			case listed.MediaType.IsIndex():
				names = append(names, name)
			case listed.MediaType.IsImage() && !slices.Contains(images, name):
				images = append(images, name)
			}
		}
	}
	if err := exactlyOne(len(images), platform); err != nil {
		return nil, err
	}
	var manifest v1.Manifest
	if err := b.decode(images[0], &manifest); err != nil {
		return nil, err
	}
	layers := make([]string, len(manifest.Layers))
	for i, listed := range manifest.Layers {
		layers[i] = blobName(listed.Digest)
	}
	return b.assemble(blobName(manifest.Config.Digest), layers, platform)
}
