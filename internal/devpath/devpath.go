// Package devpath knows the paths that stand for file descriptors. It imports nothing of Berth, so that
// the shell's guest and the file view can share it.
package devpath

import (
	"strconv"
	"strings"
)

// Descriptor returns the file descriptor that a path such as /dev/stdin stands for.
func Descriptor(path string) (int, bool) {
	switch path {
	case "/dev/stdin":
		return 0, true
	case "/dev/stdout":
		return 1, true
	case "/dev/stderr":
		return 2, true
	}
	digits, ok := strings.CutPrefix(path, "/dev/fd/")
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(digits)
	return n, err == nil && n >= 0 && strconv.Itoa(n) == digits
}
