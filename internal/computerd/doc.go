// Package computerd is the first process of a Linux machine. It mounts the workspace's
// revisions, runs each job on an overlay of one, and sends the worker what the job changed.
// It holds no credentials, and its one channel leads only to its worker.
//
// # Threads
//
// computerd serves the FUSE mount that it also uses. A thread that waits for a FUSE answer
// cannot be killed, and the kernel gives up on the answer only once /dev/fuse is closed. If such
// a thread shared that descriptor, a killed computerd would never end. So all that touches the
// mount or an overlay of it runs on a thread with its own descriptors (see launch.go).
package computerd
