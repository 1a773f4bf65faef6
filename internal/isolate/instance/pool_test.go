package instance

import (
	"bytes"
	"context"
	"testing"

	"github.com/tetratelabs/wazero"
)

// plainModule has one page of memory, and exports a mutable global.
const plainModule = "\x00asm\x01\x00\x00\x00" + "\x05\x03\x01\x00\x01" + "\x06\x06\x01\x7f\x01\x41\x00\x0b" + "\x07\x0b\x01\x07global0\x03\x00"

type plainGuest struct{ *Instance }

func (g plainGuest) Boot(context.Context) error {
	g.Module.Memory().Grow(15)
	copy(g.Memory.Bytes[3*PageSize:], "booted")
	g.globals[0].Set(7)
	return nil
}

func (g plainGuest) Rehearse(context.Context) error {
	g.Memory.Bytes[5*PageSize]++
	return nil
}

func TestRenewalLeavesNoTrace(t *testing.T) {
	engine := wazero.NewRuntime(t.Context())
	defer engine.Close(t.Context())
	compiled, err := engine.CompileModule(t.Context(), []byte(plainModule))
	if err != nil {
		t.Fatal(err)
	}
	pool, err := NewPool(t.Context(), Config[plainGuest]{Engine: engine, Compiled: compiled, New: func(in *Instance) (plainGuest, wazero.ModuleConfig) {
		return plainGuest{in}, wazero.NewModuleConfig()
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	guest, err := pool.Take()
	if err != nil || !bytes.HasPrefix(guest.Memory.Bytes[3*PageSize:], []byte("booted")) {
		t.Fatalf("an instance does not start from the snapshot: %v", err)
	}
	for _, stride := range []int{50_021, 70_001, 1021, 50_021} { // A few pages are overwritten, and many are dropped.
		for i := 0; i < len(guest.Memory.Bytes); i += stride {
			guest.Memory.Bytes[i]++
		}
		guest.globals[0].Set(1)
		if !pool.snapshot.renew(guest.Instance) || !bytes.Equal(guest.Memory.Bytes, pool.snapshot.image) || guest.globals[0].Get() != 7 {
			t.Errorf("renewed after a write every %d bytes, an instance differs from the snapshot", stride)
		}
	}
	var burst []plainGuest
	for range 8 {
		another, err := pool.Take()
		if err != nil {
			t.Fatal(err)
		}
		burst = append(burst, another)
	}
	for _, spent := range burst {
		pool.Discard(spent)
	}
	kept := len(pool.spent)
	if pool.shed(); kept != len(burst) || len(pool.spent) != 0 {
		t.Errorf("of a burst's instances %d were kept, and %d once it was over", kept, len(pool.spent))
	}
	if guest.Module.Memory().Grow(1); pool.snapshot.fits(guest.Instance) {
		t.Error("an instance that has grown would be used again")
	}
}
