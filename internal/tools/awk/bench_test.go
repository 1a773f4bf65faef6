package awk

import (
	"io"
	"strings"
	"testing"

	"github.com/berth/berth/internal/shell/program"
)

type idleSystem struct{ program.System }

func (idleSystem) Tick() {}

func BenchmarkColumns(b *testing.B) {
	input := strings.Repeat("GET /index.html 200 5120 0.25\nPOST /api/items 404 87 1.5\n", 50_000)
	args := []string{"awk", `$3 == 200 { total += $4; count[$1]++; by[$4 % 7]++ } /api/ { print $2, substr($1, 2), $5 * 2 }`}
	b.SetBytes(int64(len(input)))
	for b.Loop() {
		Main(&program.Proc{Args: args, Stdin: strings.NewReader(input), Stdout: io.Discard, System: idleSystem{}})
	}
}
