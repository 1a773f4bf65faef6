package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

const (
	chartWidth = 980
	plotLeft   = 600
	plotWidth  = 330
	plotTop    = 52
	rowHeight  = 17
	// The axis is logarithmic, from 1/axisEnd to axisEnd.
	axisEnd = 16
)

const chartStyle = `<style>
text { font: 11px system-ui, sans-serif; fill: #24292f } .page { fill: #fff } .grid { stroke: #d8dee4 } .target { stroke: #24292f; stroke-width: 2 }
.met { fill: #2f7fd1 } .missed { fill: #e0782b }
@media (prefers-color-scheme: dark) { text { fill: #d1d7e0 } .page { fill: #0d1117 } .grid { stroke: #30363d } .target { stroke: #d1d7e0 } }
</style>`

// chart draws, as SVG, each ratio that has an upper bound for its target.
func chart(rows []row) string {
	x := func(ratio float64) float64 {
		return plotLeft + plotWidth*(1+math.Log(min(max(ratio, 1.0/axisEnd), axisEnd))/math.Log(axisEnd))/2
	}
	plain := strings.NewReplacer("`", "", `\|`, "|")
	var bars strings.Builder
	y := plotTop
	for _, r := range rows {
		var ratio, target float64
		if _, err := fmt.Sscanf(r.ratio+r.target, "%f×≤ %f×", &ratio, &target); err != nil {
			continue
		}
		class := map[bool]string{true: "met", false: "missed"}[r.met == verdict(true)]
		fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-14, y+11, html.EscapeString(plain.Replace(r.measure)))
		fmt.Fprintf(&bars, `<rect class="%s" x="%.1f" y="%d" width="%.1f" height="10"/>`, class, min(x(1), x(ratio)), y+2, max(1, math.Abs(x(ratio)-x(1))))
		fmt.Fprintf(&bars, `<path class="target" d="M%.1f %dv14"/><text x="%d" y="%d">%s</text>`+"\n", x(target), y, plotLeft+plotWidth+8, y+11, r.ratio)
		y += rowHeight
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d">%s<rect class="page" width="100%%" height="100%%"/>`+"\n", chartWidth, y+10, chartStyle)
	fmt.Fprintf(&svg, `<text x="%d" y="20" text-anchor="end">Berth's time over the baseline's: left is faster. The tick is the target, and an orange bar misses it.</text>`+"\n", plotLeft+plotWidth)
	for ratio := 1.0 / axisEnd; ratio <= axisEnd; ratio *= 4 {
		fmt.Fprintf(&svg, `<path class="grid" d="M%.1f %dV%d"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%.2[5]g×</text>`+"\n", x(ratio), plotTop-4, y, plotTop-10, ratio)
	}
	return svg.String() + bars.String() + "</svg>\n"
}
