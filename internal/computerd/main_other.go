//go:build !linux

package computerd

import (
	"fmt"
	"os"
)

// Main says that computerd needs Linux.
func Main([]string) int {
	fmt.Fprintln(os.Stderr, "computerd needs Linux")
	return 1
}
