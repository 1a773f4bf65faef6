package date

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/proc"
)

var secondsPerUnit = map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}

// Sleep waits for the sum of its operands.
func Sleep(p *proc.Proc) int {
	operands := p.Flags().Parse(p.Args[1:])
	if len(operands) == 0 {
		p.UsageErrorf(1, "missing operand")
	}
	var seconds float64
	for i, operand := range operands {
		numeral := strings.TrimRight(operand, "smhd")
		n, err := strconv.ParseFloat(numeral, 64)
		unit := secondsPerUnit[operand[len(numeral):]]
		if err == nil && n >= 0 && unit > 0 && !strings.ContainsAny(numeral, "xX_") {
			seconds += n * unit
			continue
		}
		// C reads more kinds of number than we do, but each holds a digit or an n.
		if i < len(operands)-1 || strings.ContainsAny(operand, "0123456789nN") {
			p.Decline("%s", operand)
		}
		p.UsageErrorf(1, "invalid time interval %s", p.Quote(operand))
	}
	timer := time.NewTimer(time.Duration(math.Ceil(min(seconds, math.MaxInt32) * float64(time.Second))))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-p.Ctx.Done():
		p.Check()
	}
	return 0
}
