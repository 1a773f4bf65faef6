//go:build linux

package guestinit

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// openChannel opens vsock:PORT of the host, or the virtio port serial:NAME.
func openChannel(address string) (*os.File, error) {
	kind, name, _ := strings.Cut(address, ":")
	port, err := strconv.ParseUint(name, 10, 32)
	switch {
	case kind == "serial":
		return openSerial(name)
	case kind == "vsock" && err == nil:
		return dialHost(uint32(port))
	}
	return nil, errors.New("--init takes a --channel of vsock:PORT or serial:NAME")
}

func dialHost(port uint32) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// The default is two seconds, which a busy host can take.
	err = unix.SetsockoptTimeval(fd, unix.AF_VSOCK, unix.SO_VM_SOCKETS_CONNECT_TIMEOUT, &unix.Timeval{Sec: 60})
	if err == nil {
		err = unix.Connect(fd, &unix.SockaddrVM{CID: unix.VMADDR_CID_HOST, Port: port})
	}
	return os.NewFile(uintptr(fd), "channel"), err
}

func openSerial(name string) (*os.File, error) {
	var device string
	err := await("the port", func() bool {
		names, _ := filepath.Glob("/sys/class/virtio-ports/*/name")
		for _, path := range names {
			if text, _ := os.ReadFile(path); string(text) == name+"\n" {
				device = "/dev/" + filepath.Base(filepath.Dir(path))
			}
		}
		return device != ""
	})
	if err != nil {
		return nil, err
	}
	port, err := os.OpenFile(device, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	// Until the guest has heard that the host's end is open, a read would find the end of the stream.
	return port, await("the port's other end", func() bool {
		state := []unix.PollFd{{Fd: int32(port.Fd())}}
		_, err := unix.Poll(state, 0)
		return err == nil && state[0].Revents&unix.POLLHUP == 0
	})
}
