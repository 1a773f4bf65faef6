//go:build linux && amd64

package qemu

import (
	"sync"
	"time"
)

// readCounter reads the processor's time-stamp counter, which is also an emulated guest's.
func readCounter() uint64

var counterKilohertz = sync.OnceValue(func() int64 {
	firstCount, firstTime := sampleCounter()
	time.Sleep(50 * time.Millisecond)
	lastCount, lastTime := sampleCounter()
	return int64(float64(lastCount-firstCount) / lastTime.Sub(firstTime).Seconds() / 1000)
})

// sampleCounter reads the counter and the clock together. Of several tries it takes the least interrupted.
func sampleCounter() (count uint64, at time.Time) {
	shortest := ^uint64(0)
	for range 16 {
		before, now, after := readCounter(), time.Now(), readCounter()
		if after-before < shortest {
			shortest, count, at = after-before, before, now
		}
	}
	return count, at
}
