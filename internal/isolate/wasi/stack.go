package wasi

import (
	"reflect"
	"time"

	"github.com/tetratelabs/wazero/api"
)

// watchStack charges the job for a function's call stack while that runs. wazero keeps the stack on Go's
// heap, lets it grow to 100 MB, and has no call that bounds or tells its size: so this reads its field,
// and a test notices if that goes.
func (s *system) watchStack(function api.Function) (stop func()) {
	field := reflect.Indirect(reflect.ValueOf(function)).FieldByName("stack")
	if !field.IsValid() || field.Type() != reflect.TypeFor[[]byte]() {
		return func() {}
	}
	stack, done, ended := (*[]byte)(field.Addr().UnsafePointer()), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		watch, charged := time.NewTicker(10*time.Millisecond), int64(0)
		defer watch.Stop()
		defer func() { s.proc.Budget.Release(charged) }()
		for {
			select {
			case <-done:
				return
			case <-watch.C:
			}
			more := max(0, peekLength(stack)-charged)
			if err := s.proc.Budget.Charge(more); err != nil {
				s.endJob(err)
				return
			}
			charged += more
		}
	}()
	return func() {
		close(done)
		<-ended
	}
}

// peekLength reads one word that another goroutine writes. Either of its values will do.
//
//go:norace
//go:noinline
func peekLength(slice *[]byte) int64 { return int64(len(*slice)) }
