package client_test

import (
	"archive/tar"
	"bytes"
	"io"
	"testing"

	"github.com/berth/berth/pkg/api"
)

func (h holder) putImage(name string, size int, settings api.ImageSettings) error {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	check(archive.WriteHeader(&tar.Header{Name: "bin/bash", Mode: 0o755, Size: int64(size)}))
	must(archive.Write(noise(1, size)))
	check(archive.Close())
	return errorOf(h.PutImage(h.t.Context(), name, settings, func(yield func(io.Reader, error) bool) { yield(&layer, nil) }))
}

func TestATenantsImagesAreItsOwnAndCountTowardsItsQuota(t *testing.T) {
	ctx, tenant := t.Context(), newTenant()
	h := newHolder(t, api.CreateTokenRequest{Tenant: tenant, Name: "user"})
	must(berth.ConfigureTenant(ctx, api.ConfigureTenantRequest{Name: tenant, StorageBytes: new(int64(1000))}))
	expectCodes(t, api.CodeDenied, map[string]error{
		"sharing": h.putImage("mine", 1, api.ImageSettings{Shared: true}), "setting the kernel": h.putImage(api.ImageKernel, 1, api.ImageSettings{}),
	})
	check(h.putImage("first", 600, api.ImageSettings{}))
	expectCodes(t, api.CodeQuota, map[string]error{
		"a second image": h.putImage("second", 600, api.ImageSettings{}), "a write": h.in("a").write("file", string(make([]byte, 600))),
	})
	if images := must(h.Images(ctx)); len(images) != 1 || images[0].Name != "first" {
		t.Errorf("the tenant has the images %+v", images)
	}
	check(h.DeleteImage(ctx, "first"))
	check(h.putImage("second", 600, api.ImageSettings{}))
}
