//go:build linux && !amd64

package confine

import "golang.org/x/sys/unix"

var olderRenames = []uint32{unix.SYS_RENAMEAT}
