//go:build linux

package host

import (
	"syscall"
	"testing"
)

func TestSpareIDs(t *testing.T) {
	for idMap, want := range map[string]syscall.SysProcIDMap{
		"0 0 4294967295\n":           {HostID: firstID, Size: blockSize},
		"0 1000 1\n1 100000 65536\n": {HostID: 65536, Size: 1},
		"0 1000 1\n":                 {},
		"0 1000 1\n5 0 1\n":          {},
	} {
		if got := spareIDs(idMap, firstID); got != want {
			t.Errorf("%q gave %+v, want %+v", idMap, got, want)
		}
	}
}
