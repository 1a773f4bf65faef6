package main

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestRecordReplacesOnlyTheSuitesThatRan(t *testing.T) {
	kept := row{"git", "`a \\| b` <kept>", "1 ms", "2 ms", "0.50×", "≤ 1×", verdict(true)}
	old, fresh := row{suite: "jobs", measure: "old"}, row{"jobs", "fresh", "3 ms", "1 ms", "3.00×", "≤ 2×", verdict(false)}
	informs := row{suite: "jobs", measure: "no target", ours: "7"}
	dir := t.TempDir()
	check(os.WriteFile(dir+"/page.md", []byte("Before\n\n"+tableHead+old.String()+kept.String()+"\nAfter\n"), 0o644))
	record(dir+"/page.md", []row{fresh, informs})
	if got, want := string(must(os.ReadFile(dir+"/page.md"))), "Before\n\n"+tableHead+fresh.String()+informs.String()+kept.String()+"\nAfter\n"; got != want {
		t.Errorf("the page is\n%s\nwant\n%s", got, want)
	}

	var svg struct {
		Texts []string `xml:"text"`
		Bars  []struct {
			Class string `xml:"class,attr"`
		} `xml:"rect"`
	}
	check(xml.Unmarshal(must(os.ReadFile(dir+"/page.svg")), &svg))
	if len(svg.Bars) != 3 || svg.Bars[1].Class != "missed" || svg.Bars[2].Class != "met" {
		t.Errorf("the chart's bars are %v", svg.Bars)
	}
	if !slices.Contains(svg.Texts, "a | b <kept>") || !slices.Contains(svg.Texts, "4×") {
		t.Errorf("the chart's labels are %s", strings.Join(svg.Texts, ", "))
	}
}
