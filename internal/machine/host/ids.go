//go:build linux

package host

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
)

// Root's machines each get a block of ids from a range that lies above those of users,
// /etc/subuid and systemd's containers. Two that draw the same block share only the kernel's
// per-user counters.
const (
	firstID   = 0x7000_0000
	blockSize = 1 << 16
	blocks    = 0xF00
)

// IDs say who a machine's users and groups are on the host.
type IDs struct {
	Users, Groups syscall.SysProcIDMap
	// Foreign says that they are not the worker's own.
	Foreign bool
}

// ChooseIDs picks the ids of a new machine.
func ChooseIDs() (IDs, error) {
	own := IDs{Users: syscall.SysProcIDMap{HostID: os.Geteuid(), Size: 1}, Groups: syscall.SysProcIDMap{HostID: os.Getegid(), Size: 1}}
	if os.Geteuid() != 0 {
		return own, nil
	}
	uidMap, uidErr := os.ReadFile("/proc/self/uid_map")
	gidMap, gidErr := os.ReadFile("/proc/self/gid_map")
	if err := errors.Join(uidErr, gidErr); err != nil {
		return IDs{}, fmt.Errorf("the kernel has no user namespaces: %w", err)
	}
	block := firstID + rand.IntN(blocks)*blockSize
	ids := IDs{Users: spareIDs(string(uidMap), block), Groups: spareIDs(string(gidMap), block), Foreign: true}
	if ids.Users.Size > 0 && ids.Groups.Size > 0 {
		return ids, nil
	}
	// The worker is the only user of a user namespace, which will do unless it is root outside too.
	if fields := strings.Fields(string(uidMap)); len(fields) == 3 && fields[1] != "0" {
		return own, nil
	}
	return IDs{}, errors.New("this user namespace has no id but root's for machines: run as another user, or map more ids")
}

// spareIDs picks ids from the worker's own map. Inside a user namespace that lacks the block,
// it picks the highest id there is. It picks none if that is root's.
func spareIDs(idMap string, block int) syscall.SysProcIDMap {
	var picked syscall.SysProcIDMap
	for line := range strings.Lines(idMap) {
		var inside, outside, size int
		if _, err := fmt.Sscan(line, &inside, &outside, &size); err != nil {
			continue
		}
		last := inside + size - 1
		if inside <= block && block+blockSize-1 <= last {
			return syscall.SysProcIDMap{HostID: block, Size: blockSize}
		}
		if last > picked.HostID && outside+size-1 != 0 {
			picked = syscall.SysProcIDMap{HostID: last, Size: 1}
		}
	}
	return picked
}
