//go:build linux

package computerd

import (
	"time"

	"golang.org/x/sys/unix"
)

// setClock keeps a virtual machine's clock with the worker's, since make compares the times of
// files from both. The worker's time is late by the order's journey, so a clock that is only a
// little ahead of it is left alone. While jobs run, it takes much more to put the clock back.
func (d *daemon) setClock(workerNanos int64) {
	if !d.layout.VM {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	journey := 50 * time.Millisecond
	if len(d.jobs) > 0 {
		journey = time.Minute
	}
	if ahead := time.Since(time.Unix(0, workerNanos)); ahead < 0 || ahead > journey {
		now := unix.NsecToTimespec(workerNanos)
		_ = unix.ClockSettime(unix.CLOCK_REALTIME, &now) // Jobs can run by a wrong clock.
	}
}
