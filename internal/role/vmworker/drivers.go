package vmworker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/image"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/firecracker"
	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/internal/machine/namespaces"
	"github.com/berth/berth/internal/machine/qemu"
	"github.com/berth/berth/internal/machine/vm"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// An offer is a backend with its driver.
type offer struct {
	name, backend string
	driver        machine.Driver
	// store has the guests' kernel. It is set before any machine starts.
	store *jetstreamfs.Store
}

func (s *Settings) offers(stateDir string, log *slog.Logger) ([]*offer, error) {
	if s.Driver == "none" {
		return nil, nil
	}
	if s.Kernel != "" {
		if err := kernel.Check(s.Kernel); err != nil {
			return nil, fmt.Errorf("--kernel: %w", err)
		}
	}
	var offers []*offer
	machines := filepath.Join(stateDir, "machines")
	for name := range strings.SplitSeq(s.Driver, ",") {
		o := &offer{name: strings.TrimSpace(name), backend: api.BackendVM}
		guests := vm.Options{StateDir: machines, Computerd: s.Computerd, Kernel: func(ctx context.Context) (string, error) {
			if s.Kernel != "" {
				return s.Kernel, nil
			}
			dir, err := image.Checkout(ctx, o.store, api.ImageKernel, filepath.Join(stateDir, "kernels"))
			if err != nil {
				return "", fmt.Errorf("get the guests' kernel, or name a local one with --kernel: %w", err)
			}
			return dir, nil
		}}
		switch o.name {
		case "namespaces":
			o.backend, o.driver = api.BackendContainer, namespaces.New(namespaces.Options{StateDir: machines, HostDirs: filepath.SplitList(s.HostDirs), Logger: log})
		case "qemu":
			o.driver = qemu.New(qemu.Options{Options: guests, Program: s.QEMU, Accelerator: s.Accelerator, Logger: log})
		case "firecracker":
			o.driver = firecracker.New(firecracker.Options{Options: guests, Program: s.Firecracker, Jailer: s.Jailer})
		default:
			return nil, fmt.Errorf("unknown driver %q: use namespaces, qemu or firecracker, or none alone", o.name)
		}
		if slices.ContainsFunc(offers, func(other *offer) bool { return other.backend == o.backend }) {
			return nil, errors.New("--driver names two drivers of the " + o.backend + " backend: choose one")
		}
		offers = append(offers, o)
	}
	return offers, nil
}
