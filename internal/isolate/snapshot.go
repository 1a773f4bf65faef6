package isolate

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/tetratelabs/wazero/api"

	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/kernel"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// warmUp takes the guest through its usual paths, so that jobs find their lazy state made.
const warmUp = `f() { echo "$1" ${2:-x} $((1 + 1)); }; v=$(f a | { read -r a; printf '%s\n' "$a"; } | :) 2>&1; [[ $v ]] || :`

// A snapshot is the state of a guest between two jobs.
type snapshot struct {
	file    *os.File
	size    int
	globals []uint64
}

func (in *instance) global(n int) api.MutableGlobal {
	global, _ := in.module.ExportedGlobal(image.GlobalName(n)).(api.MutableGlobal)
	return global
}

func (r *Runtime) takeSnapshot(ctx context.Context, module []byte) (*snapshot, error) {
	m, err := newMemory(nil, 0)
	if err != nil {
		return nil, err
	}
	in, err := r.instantiate(m)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if err := in.boot(ctx, module); err != nil {
		return nil, err
	}
	s := &snapshot{size: len(m.current)}
	for n := 0; in.global(n) != nil; n++ {
		s.globals = append(s.globals, in.global(n).Get())
	}
	if s.file, err = snapshotFile(); err != nil {
		return nil, err
	}
	if _, err := s.file.Write(m.current); err != nil {
		return nil, errors.Join(err, s.file.Close())
	}
	return s, nil
}

// boot starts the guest's runtime and warms it up.
func (in *instance) boot(ctx context.Context, module []byte) error {
	if err := image.LoadData(module, in.memory.current); err != nil {
		return err
	}
	if _, err := in.module.ExportedFunction("_initialize").Call(in.ctx); err != nil {
		return err
	}
	if err := in.rehearse(ctx); err != nil {
		return err
	}
	_, err := in.module.ExportedFunction("settle").Call(in.ctx)
	return err
}

func (in *instance) rehearse(ctx context.Context) error {
	k := kernel.New(ctx, &job.Attempt{
		Command: warmUp, Cwd: job.Root, Env: job.BaseEnv(), Edit: jetstreamfs.NewScratch(nil),
		Stdout: io.Discard, Stderr: io.Discard,
	}, defaultMemory)
	in.run(k, defaultMemory)
	_, err := k.Finish()
	return errors.Join(err, ctx.Err())
}

func (r *Runtime) fromSnapshot() (*instance, error) {
	s := r.snapshot
	m, err := newMemory(s.file, s.size)
	if err != nil {
		return nil, err
	}
	in, err := r.instantiate(m)
	if err != nil {
		return nil, err
	}
	if _, ok := in.module.Memory().Grow(uint32((s.size - len(m.current)) / pageSize)); !ok {
		in.close()
		return nil, errors.New("the snapshot does not fit the guest's memory")
	}
	for n, value := range s.globals {
		in.global(n).Set(value)
	}
	return in, nil
}
