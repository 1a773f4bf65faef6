//go:build linux

package confine

import "golang.org/x/sys/unix"

var olderRenames = []uint32{unix.SYS_RENAME, unix.SYS_RENAMEAT}
