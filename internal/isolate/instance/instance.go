// Package instance keeps WebAssembly instances that start from a snapshot: their memory is mapped
// copy-on-write from that of one which has already started. The shell's guest and the JavaScript
// engine both run so.
package instance

import (
	"context"
	"strconv"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// GlobalName is the name under which a module must export its nth mutable global.
func GlobalName(n int) string { return "global" + strconv.Itoa(n) }

// An Instance runs one job at a time, and keeps nothing from one to the next.
type Instance struct {
	Module api.Module
	Memory *Memory
	// Crashed keeps the instance from being used again.
	Crashed bool

	globals []api.MutableGlobal
}

// A Guest is an Instance with what its user keeps beside it.
type Guest interface {
	// Boot brings a new instance to the state of the snapshot.
	Boot(ctx context.Context) error
	// Rehearse runs a small job, whose pages are then made ready for every job.
	Rehearse(ctx context.Context) error
	base() *Instance
}

func (in *Instance) base() *Instance { return in }

// Config describes a Pool. Memory and globals must be all the state that the module changes.
type Config[G Guest] struct {
	Engine   wazero.Runtime
	Compiled wazero.CompiledModule
	// Ready is how many instances wait for a job.
	Ready int
	// New wraps an instance, whose Module is not yet set, and configures it.
	New func(*Instance) (G, wazero.ModuleConfig)
}

func (c *Config[G]) instantiate() (guest G, err error) {
	in := &Instance{}
	if in.Memory, err = NewMemory(); err != nil {
		return guest, err
	}
	guest, config := c.New(in)
	if in.Module, err = c.Engine.InstantiateModule(in.Memory.Serve(context.Background()), c.Compiled, config.WithName("").WithStartFunctions()); err != nil {
		in.Memory.Free()
		return guest, err
	}
	for n := 0; ; n++ {
		global, ok := in.Module.ExportedGlobal(GlobalName(n)).(api.MutableGlobal)
		if !ok {
			return guest, nil
		}
		in.globals = append(in.globals, global)
	}
}

func (in *Instance) close() { _ = in.Module.Close(context.Background()) }

// Types spells the parameters or results of a host's function: i has 32 bits, and I has 64.
func Types(letters string) []api.ValueType {
	types := make([]api.ValueType, len(letters))
	for n, letter := range letters {
		if types[n] = api.ValueTypeI32; letter == 'I' {
			types[n] = api.ValueTypeI64
		}
	}
	return types
}
