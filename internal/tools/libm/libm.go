// Package libm computes exp, log and pow to the bit as glibc does, or says that it cannot.
//
// Go's math package may be an ulp off. glibc rounds correctly unless the true result lies close
// to halfway between two floats. So these functions compute the true result, round it, and give
// up near halfway.
package libm

import (
	"math"
	"math/big"
)

const (
	precision = 160
	// doubt is how close to halfway, in ulps, glibc's documented error can reach.
	doubt = 0.02
	// maxExponent keeps results clear of overflow and of subnormal numbers.
	maxExponent = 700
)

// Exp returns e**x, and whether glibc surely agrees.
func Exp(x float64) (float64, bool) {
	if !(math.Abs(x) < maxExponent) {
		return 0, false
	}
	return round(exp(wide(x)), doubt)
}

// Log returns the natural logarithm of x, and whether glibc surely agrees.
func Log(x float64) (float64, bool) {
	switch {
	case x == 0 || x == 1:
		return math.Log(x), true
	case !(math.Abs(math.Log(x)) < maxExponent):
		return 0, false
	}
	if math.Abs(math.Log(x)) > 1 { // The error is absolute, so it counts for less in a large result.
		return round(log(x), doubt/10)
	}
	return round(log(x), doubt)
}

// Pow returns x**y, and whether glibc surely agrees.
func Pow(x, y float64) (float64, bool) {
	rough := math.Pow(x, y)
	whole := y == math.Trunc(y)
	switch {
	case x == 0 || x == 1 || y == 0 || y == 1:
		return rough, true
	case whole && y > 0 && x == math.Trunc(x) && math.Abs(rough) < 1<<53:
		return rough, true // every intermediate product was exact
	case !(math.Abs(math.Log(math.Abs(rough))) < maxExponent):
		return 0, false
	}
	product := log(math.Abs(x))
	result, sure := round(exp(product.Mul(product, wide(y))), doubt)
	return math.Copysign(result, rough), sure
}

func wide(x float64) *big.Float { return new(big.Float).SetPrec(precision).SetFloat64(x) }

// exp sums the series of a small fraction of x, and squares its way back.
func exp(x *big.Float) *big.Float {
	const halvings, terms = 20, 14
	small := new(big.Float).SetMantExp(x, -halvings)
	sum, term := wide(1), wide(1)
	for n := 1.0; n < terms; n++ {
		sum.Add(sum, term.Quo(term.Mul(term, small), wide(n)))
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// log doubles the correct digits of math.Log with one step of Newton's method.
func log(x float64) *big.Float {
	guess := math.Log(x)
	step := exp(wide(-guess))
	step.Sub(step.Mul(step, wide(x)), wide(1))
	return step.Add(step, wide(guess))
}

func round(x *big.Float, doubt float64) (float64, bool) {
	nearest, _ := x.Float64()
	miss, _ := x.Sub(x, wide(nearest)).Float64()
	ulp := math.Nextafter(nearest, math.Copysign(math.Inf(1), miss)) - nearest
	return nearest, miss/ulp < 0.5-doubt
}
