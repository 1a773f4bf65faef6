package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

const tableHead = "| Suite | Measure | Berth | Baseline | Ratio | Target | Met |\n|---|---|--:|--:|--:|--:|---|\n"

// A row is a line of the table. One with no target only informs.
type row struct{ suite, measure, ours, baseline, ratio, target, met string }

func (r row) String() string {
	return "| " + strings.Join([]string{r.suite, r.measure, r.ours, r.baseline, r.ratio, r.target, r.met}, " | ") + " |\n"
}

var (
	runningSuite string
	reported     []row
)

func report(r row) {
	r.suite = runningSuite
	reported = append(reported, r)
	fmt.Print(r)
}

func spell(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

func spellBytes(bytes int64) string {
	if bytes >= 999.5e6 {
		return fmt.Sprintf("%.3g GB", float64(bytes)/1e9)
	}
	return fmt.Sprintf("%.3g MB", float64(bytes)/1e6)
}

func spellRatio(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func verdict(met bool) string { return map[bool]string{true: "yes", false: "**no**"}[met] }

func reportRatio(measure string, ours, baseline time.Duration, target float64) {
	ratio := float64(ours) / float64(baseline)
	report(row{
		measure: measure, ours: spell(ours), baseline: spell(baseline), ratio: spellRatio(ratio),
		target: fmt.Sprintf("≤ %g×", target), met: verdict(ratio <= target),
	})
}

// reportTimes is reportRatio for a measure that has no target.
func reportTimes(measure string, ours, baseline time.Duration) {
	report(row{measure: measure, ours: spell(ours), baseline: spell(baseline), ratio: spellRatio(float64(ours) / float64(baseline))})
}

func reportBytes(measure string, bytes int64, targetMB float64) {
	report(row{measure: measure, ours: spellBytes(bytes), target: fmt.Sprintf("< %g MB", targetMB), met: verdict(float64(bytes) < targetMB*1e6)})
}

// record replaces, in a page's table, the rows of the suites that have new ones, and draws the chart beside the page.
func record(page string, fresh []row) {
	before, rest, found := strings.Cut(string(must(os.ReadFile(page))), tableHead)
	if !found {
		panic(fmt.Errorf("%s has no table that begins\n%s", page, tableHead))
	}
	rows, after := readRows(rest)
	rows = slices.DeleteFunc(rows, func(old row) bool {
		return slices.ContainsFunc(fresh, func(r row) bool { return r.suite == old.suite })
	})
	rows = append(rows, fresh...)
	place := func(r row) int { return slices.IndexFunc(suites, func(s suite) bool { return s.name == r.suite }) }
	slices.SortStableFunc(rows, func(a, b row) int { return place(a) - place(b) })
	var table strings.Builder
	for _, r := range rows {
		table.WriteString(r.String())
	}
	check(os.WriteFile(page, []byte(before+tableHead+table.String()+after), 0o644))
	check(os.WriteFile(strings.TrimSuffix(page, ".md")+".svg", []byte(chart(rows)), 0o644))
}

func readRows(text string) (rows []row, rest string) {
	for strings.HasPrefix(text, "| ") {
		var line string
		line, text, _ = strings.Cut(text, " |\n")
		c := strings.Split(line[len("| "):], " | ")
		rows = append(rows, row{c[0], c[1], c[2], c[3], c[4], c[5], c[6]})
	}
	return rows, text
}
