package sys

// GrowStack enlarges the goroutine's stack in one step, while it is shallow. Left alone, the
// runtime would double it four times and adjust every frame each time, which is a third of the cost
// of a short command.
//
//go:noinline
func GrowStack() {
	if neverTrue {
		var frame [12 << 10]byte
		keep(frame[:])
	}
}

var neverTrue bool

//go:noinline
func keep([]byte) {}
