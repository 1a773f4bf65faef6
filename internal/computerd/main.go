//go:build linux

package computerd

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/guestinit"
	"github.com/berth/berth/internal/computerd/thread"
	"github.com/berth/berth/internal/guestproto"
)

// Main runs computerd with its arguments, and returns the code with which the process must exit.
func Main(args []string) int {
	flags := flag.NewFlagSet("computerd", flag.ContinueOnError)
	channel := flags.String("channel", "", "the byte stream to the worker, as `fd:N`; with --init, vsock:PORT or serial:NAME")
	asInit := flags.Bool("init", false, "be the first process of a virtual machine")
	inContainer := flags.Bool("container", false, "build the container that standard input describes")
	check := flags.Bool("check", false, "end once the machine is seen to work, with no channel")
	sweep := flags.String("sweep", "", "wait for the end of the worker that has locked `DIR`, then clear away its machines")
	if flags.Parse(args) != nil {
		return 2
	}
	var err error
	switch {
	case *sweep != "":
		err = container.Sweep(*sweep, true)
	case *inContainer == *asInit || *check != (*channel == "") || flags.NArg() > 0:
		fmt.Fprintln(os.Stderr, "computerd is started by a vm-worker, with --container or --init, and either --channel or --check.")
		return 2
	case *asInit:
		err = guestinit.Run(os.Args[:len(os.Args)-len(args)], *channel)
	default:
		err = serve(*channel)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// serve runs the machine until its channel closes. With no channel, it only starts it.
func serve(channel string) error {
	runtime.LockOSThread() // The signal for the worker's death is set on this thread.
	runtimeFiles, err := thread.RuntimeFiles()
	if err != nil {
		return err
	}
	var spec container.Spec
	input, err := io.ReadAll(os.Stdin)
	if err = errors.Join(err, guestproto.Decode(input, &spec)); err != nil {
		return fmt.Errorf("read the container's description: %w", err)
	}
	layout, err := container.Enter(spec)
	if err != nil {
		return err
	}
	// Jobs run as the same user. No core file may reach the host's handler either.
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})); err != nil {
		return fmt.Errorf("protect computerd: %w", err)
	}
	d, err := newDaemon(layout, runtimeFiles)
	if err != nil || channel == "" {
		return err
	}
	// Each message is garbage at once, and beside so small a heap every few would start a collection.
	// These pages are never touched, so they take no memory.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)
	return d.serve(channel)
}
