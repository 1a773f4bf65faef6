package libm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
)

// mawk passes glibc's results on as they are.
func TestAgreesWithGlibcToTheBit(t *testing.T) {
	const count = 3000
	random := rand.New(rand.NewPCG(1, 1))
	var input strings.Builder
	var operands [count][2]float64
	for i := range operands {
		x, y := math.Exp(random.NormFloat64()*2), random.NormFloat64()*5
		if i%3 == 0 {
			x, y = math.Round(x*10)/float64(1+i%2*9), math.Round(y)
		}
		operands[i] = [2]float64{x, y}
		fmt.Fprintln(&input, x, y)
	}
	cmd := exec.Command(testenv.Need(t, "mawk"), `{ printf "%.17g %.17g %.17g\n", exp($2), log($1), $1 ^ $2 }`)
	cmd.Stdin = strings.NewReader(input.String())
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	unsure := 0
	for i, word := range strings.Fields(string(output)) {
		x, y := operands[i/3][0], operands[i/3][1]
		got, sure := []func() (float64, bool){
			func() (float64, bool) { return Exp(y) },
			func() (float64, bool) { return Log(x) },
			func() (float64, bool) { return Pow(x, y) },
		}[i%3]()
		if want, _ := strconv.ParseFloat(word, 64); !sure {
			unsure++
		} else if got != want {
			t.Errorf("function %d of %v, %v = %v, want %v", i%3, x, y, got, want)
		}
	}
	if unsure > 3*count/20 {
		t.Errorf("unsure of %d results in %d", unsure, 3*count)
	}
}
