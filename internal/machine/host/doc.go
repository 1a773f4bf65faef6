// Package host is what all drivers keep on the worker's host: a directory and a process for each
// machine, with its cgroup, user ids and scratch disk. None of it outlives the worker.
package host
