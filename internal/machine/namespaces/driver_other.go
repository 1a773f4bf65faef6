//go:build !linux

package namespaces

import (
	"context"
	"errors"

	"github.com/berth/berth/internal/machine"
)

var errNeedsLinux = errors.New("containers need Linux: run a vm-worker on a Linux host, or all of Berth in a Linux virtual machine")

type driver struct{}

func newDriver(Options) *driver { return &driver{} }

func (*driver) Check(context.Context) error { return errNeedsLinux }
func (*driver) Start(context.Context, machine.Size) (machine.Machine, error) {
	return nil, errNeedsLinux
}
func (*driver) Close() error { return nil }
