package machinetest

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

// guests are the scenarios that only virtual machines run.
var guests = []scenario{
	{"a guest's clock is the worker's", func(t *testing.T, w *Workspace) {
		before := time.Now()
		nanos, err := strconv.ParseInt(strings.TrimSpace(w.Run("date +%s%N").Stdout), 10, 64)
		if guest, after := time.Unix(0, nanos), time.Now(); err != nil || guest.Before(before) || guest.After(after.Add(time.Second)) {
			t.Errorf("between %v and %v, the guest's time was %v (%v)", before, after, guest, err)
		}
	}},
	{"a job cannot command the guest's kernel", func(t *testing.T, w *Workspace) {
		w.Expect("find /proc -path '/proc/[0-9]*' -prune -o -type f -perm -u+w -writable -print 2>/dev/null | grep -v '^/proc/pressure/' || true", "")
		w.Expect("ls /dev | grep -c 'vd\\|vport\\|vsock\\|mem\\|console'; cat /proc/sys/kernel/modules_disabled /proc/sys/kernel/random/entropy_avail", "0\n1\n256\n")
	}},
}
