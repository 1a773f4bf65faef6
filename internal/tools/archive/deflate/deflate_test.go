package deflate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/berth/berth/internal/testenv"
)

// sample mixes stretches that call for each kind of block, and for codes that are too long.
func sample(random *rand.Rand, size int) []byte {
	var data []byte
	for len(data) < size {
		kind, alphabet := random.IntN(5), 1+random.IntN(256)
		for end := len(data) + random.IntN(size+1); len(data) <= end; {
			switch {
			case kind == 0:
				data = append(data, byte(random.IntN(alphabet)))
			case kind == 1:
				data = append(data, byte(random.ExpFloat64()*float64(alphabet%8+1)))
			case kind == 2:
				data = fmt.Appendf(data, "line %d of %x\n", len(data)/100, random.IntN(alphabet))
			case kind == 3 && len(data) > 0:
				from := len(data) - 1 - random.IntN(min(len(data), 40_000))
				data = append(data, data[from:min(len(data), from+random.IntN(2*alphabet))]...)
			default:
				data = append(data, byte(random.Uint32()))
			}
		}
	}
	return data[:size]
}

func TestWritesWhatGzipDoes(t *testing.T) {
	gzip, path := testenv.Need(t, "gzip"), filepath.Join(t.TempDir(), "input")
	random := rand.New(rand.NewPCG(1, 1))
	sizes := []int{0, 1, 2, 3, 10, 65273, 65274, 65275, 65400, 65535, 65536, 65537, 98304, 98200}
	count := 40
	if os.Getenv("BERTH_TEST_ALL") != "" {
		count = 1500
	}
	for i := range count {
		size, level := random.IntN(1<<random.IntN(20)), 1+i%9
		if i%40 < len(sizes) {
			size = sizes[i%40]
		}
		data := sample(random, size)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		want, err := exec.Command(gzip, fmt.Sprintf("-nc%d", level), path).Output()
		if err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		w := NewWriter(&got, level)
		for rest := data; len(rest) > 0 && err == nil; {
			var n int
			n, err = w.Write(rest[:1+random.IntN(len(rest))])
			rest = rest[n:]
		}
		const header, trailer = 10, 8
		if err != nil || w.Close() != nil || !bytes.Equal(got.Bytes(), want[header:len(want)-trailer]) {
			t.Errorf("sample %d, of %d bytes, differs at level %d (%v)", i, size, level, err)
		}
	}
}
