//go:build linux && amd64

package firecracker

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/firecracker-microvm/firecracker-go-sdk/client"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"
	openapi "github.com/go-openapi/runtime/client"

	"github.com/berth/berth/internal/machine/vm"
)

// configure describes the guest to Firecracker and starts it.
//
// It uses the SDK's API client and not its Machine, which wants to own the process, its signals
// and its life, gives each call half a second, and brings a network stack that guests here lack.
func configure(ctx context.Context, socket string, g *vm.Guest, commandLine string) error {
	connections := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return dial(ctx, socket) }}
	defer connections.CloseIdleConnections()
	transport := openapi.New(client.DefaultHost, client.DefaultBasePath, client.DefaultSchemes)
	transport.Transport, transport.Debug = connections, false
	api := client.New(transport, nil).Operations

	resources := &models.MachineConfiguration{VcpuCount: new(int64(g.CPUs)), MemSizeMib: &g.MemoryMiB}
	if _, err := api.PutMachineConfiguration(operations.NewPutMachineConfigurationParamsWithContext(ctx).WithBody(resources)); err != nil {
		return fmt.Errorf("set the size: %w", err)
	}
	boot := &models.BootSource{KernelImagePath: new("/" + kernelFile), InitrdPath: "/" + initramfsFile, BootArgs: commandLine}
	if _, err := api.PutGuestBootSource(operations.NewPutGuestBootSourceParamsWithContext(ctx).WithBody(boot)); err != nil {
		return fmt.Errorf("set the kernel: %w", err)
	}
	drive := &models.Drive{DriveID: new("scratch"), PathOnHost: new("/" + diskFile), IsRootDevice: new(false), IsReadOnly: new(false)}
	if _, err := api.PutGuestDriveByID(operations.NewPutGuestDriveByIDParamsWithContext(ctx).WithDriveID(*drive.DriveID).WithBody(drive)); err != nil {
		return fmt.Errorf("add the disk: %w", err)
	}
	const firstGuestID = 3 // No two guests meet, so all have the same.
	vsock := &models.Vsock{GuestCid: new(int64(firstGuestID)), UdsPath: new("/" + vsockSocket)}
	if _, err := api.PutGuestVsock(operations.NewPutGuestVsockParamsWithContext(ctx).WithBody(vsock)); err != nil {
		return fmt.Errorf("add the vsock: %w", err)
	}
	start := &models.InstanceActionInfo{ActionType: new(models.InstanceActionInfoActionTypeInstanceStart)}
	if _, err := api.CreateSyncAction(operations.NewCreateSyncActionParamsWithContext(ctx).WithInfo(start)); err != nil {
		return fmt.Errorf("boot: %w", err)
	}
	return nil
}

// dial waits for Firecracker to listen.
func dial(ctx context.Context, socket string) (net.Conn, error) {
	for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 50*time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		time.Sleep(pause)
	}
}
