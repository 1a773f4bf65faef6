package compiler

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestAHelperThatDiesCostsOneRequest(t *testing.T) {
	pool := NewPool()
	defer pool.Close()
	works := func(after string) {
		t.Helper()
		if got, err := pool.Transpile(t.Context(), Script{Extension: ".ts", Source: "let a: number = 1"}); err != nil || got.Code != "let a = 1;\n" || got.Mappings == "" {
			t.Errorf("after %s: %+v, %v", after, got, err)
		}
	}
	works("the start")

	_, err := pool.Transpile(t.Context(), Script{Extension: ".ts", Source: strings.Repeat("[", 1<<20)})
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Reason != "it is nested too deeply" {
		t.Errorf("deep nesting gave %v", err)
	}
	works("a stack overflow")

	// The section of data claims four billion segments.
	_, err = pool.Compile(t.Context(), []byte("\x00asm\x01\x00\x00\x00\x05\x03\x01\x00\x01\x0b\x05\xff\xff\xff\xff\x0f"))
	if refusal, ok := errors.AsType[*Refusal](err); !ok || !strings.Contains(refusal.Reason, "MiB of memory") {
		t.Errorf("a vast allocation gave %v", err)
	}
	works("exhausted memory")

	_, err = pool.ask(t.Context(), request{Module: &module{[]byte("\x00asm\x01\x00\x00\x00\x05\x03\x01\x00\x01"), "/dev/null/folder"}})
	if err == nil || errors.As(err, new(*Refusal)) {
		t.Errorf("a folder that cannot be written is not the module's fault, but gave %#v", err)
	}

	for h := range pool.idle {
		_ = h.command.Process.Kill()
		_, _ = h.command.Process.Wait()
	}
	works("a kill while it was idle")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := pool.Transpile(ctx, Script{Source: strings.Repeat("a;", 1<<20)}); !errors.Is(err, context.Canceled) {
		t.Errorf("a job that has ended gave %v", err)
	}
	works("a cancellation")
}
