package isolate

import (
	"bytes"
	"testing"
)

// CheckRenewal writes over all of an instance's memory, and checks that renewing it leaves no trace.
// It is exported to the external tests, which hold the runtime.
func (r *Runtime) CheckRenewal(t *testing.T) {
	t.Helper()
	in, err := r.fromSnapshot()
	if err != nil {
		t.Fatal(err)
	}
	defer in.close()
	for i := 0; i < len(in.memory.current); i += 1021 {
		in.memory.current[i]++
	}
	in.globals[0].Set(1)
	if !r.snapshot.renew(in) || !bytes.Equal(in.memory.current, r.snapshot.image) || in.globals[0].Get() != r.snapshot.globals[0] {
		t.Error("a renewed instance differs from the snapshot")
	}
	if err := in.rehearse(t.Context()); err != nil || !r.snapshot.fits(in) {
		t.Errorf("a small job leaves an instance unfit for renewal: %v", err)
	}
}
