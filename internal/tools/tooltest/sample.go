package tooltest

import (
	"os"
	"testing"
)

// Sample is a small tree with one of each thing that trips a file utility.
var Sample = Fixture{
	Files: map[string]string{
		"a.txt": "alpha\n", "b.go": "package b\n", "empty": "", ".hidden": "h\n", "two words": "2\n", "é.TXT": "é\n", "old~": "",
		"dir/x.go": "x\n", "dir/.dot": "", "dir/sub/y.txt": "why\n", "other/a.txt": "other\n", "hollow/": "",
	},
	Setup: `
		printf '#!/bin/sh\n' > run.sh; chmod 755 run.sh; chmod 600 b.go; chmod 750 other
		head -c 10241 /dev/zero > dir/big
		ln -s a.txt link; ln -s dir dirlink; ln -s nowhere dangling; ln -s ../../other dir/sub/up
		touch -d '2021-03-04 05:06:07.5' a.txt; touch -d '2019-12-31' dir/x.go; touch -d '3 days ago 90 minutes ago' empty`,
}

// Combine returns every way of following a command with one word from each list.
// A word may be empty, or hold several.
func Combine(command string, lists ...[]string) []string {
	lines := []string{command}
	for _, list := range lists {
		var longer []string
		for _, line := range lines {
			for _, word := range list {
				longer = append(longer, line+" "+word)
			}
		}
		lines = longer
	}
	return lines
}

// Explore checks a seeded sample of n command lines, each of which may be served or declined,
// and fails if fewer than half are served. With BERTH_TEST_ALL set, it checks them all.
func (h *Harness) Explore(t testing.TB, c Case, n int, lines []string) {
	t.Helper()
	newRandom().Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	if os.Getenv("BERTH_TEST_ALL") == "" {
		lines = lines[:min(n, len(lines))]
	}
	served := 0
	for _, line := range lines {
		if c.Args, c.Expect = Words(t, line), ServedOrDecline; h.Check(t, c).Abandoned == nil {
			served++
		}
	}
	if t.Logf("served %d of %d", served, len(lines)); served*2 < len(lines) {
		t.Errorf("served only %d of %d", served, len(lines))
	}
}
