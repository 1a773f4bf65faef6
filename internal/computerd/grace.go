//go:build linux

package computerd

import (
	"os"
	"time"

	"github.com/berth/berth/internal/computerd/guestinit"
)

// grace stretches a time that processes get to finish something, where they are emulated.
func grace(usual time.Duration) time.Duration {
	const slowdown = 10
	if os.Getenv(guestinit.EmulatedVariable) != "" {
		return usual * slowdown
	}
	return usual
}
