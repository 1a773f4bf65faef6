// Package stack grows a goroutine's stack ahead of deep recursion.
package stack

var never bool

// Reserve grows the stack in one step, while there is little to copy. Doubling it under way costs a third of a policy's evaluation.
//
//go:noinline
func Reserve() {
	if never {
		var frame [100 << 10]byte
		keep(frame[:])
	}
}

//go:noinline
func keep([]byte) {}
