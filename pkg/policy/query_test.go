package policy

import (
	"testing"
)

func jobOf(id, command string) Input {
	return Input{Action: ActionExec, Exec: &Exec{Job: id, Command: command, Programs: []string{command}, Backend: "auto", Available: []string{"isolate"}}}
}

func TestARememberedAnswerIsNeverAnotherInputs(t *testing.T) {
	for _, rule := range []string{
		`deny contains "no" if input.exec.command == "\ufffd"`,
		`deny contains "no" if input.exec["command"] == "\ufffd"`,
		`deny contains "no" if "\ufffd" in input.exec.programs`,
		`deny contains "no" if input.exec.programs[0] == "\ufffd"`,
		`deny contains "no" if input.exec[_] == "\ufffd"`,
		`deny contains "no" if input[_].command == "\ufffd"`,
		`deny contains "no" if { all := input; all.exec.command == "\ufffd" }`,
		`deny contains "no" if { walk(input, [_, "\ufffd"]) }`,
		`deny contains "no" if { {"\ufffd": true}[input.exec.command] }`,
		`deny contains "no" if { every p in input.exec.programs { p == "\ufffd" } }`,
		`deny contains "no" if { count([1 | input.exec.command == "\ufffd"]) > 0 }`,
		`deny contains "no" if $"{input.exec.command}" == "\ufffd"`,
		"import input.exec as job\n" + `deny contains "no" if job.command == "\ufffd"`,
		"odd if input.exec.job == \"\\ufffd\"\n" + `deny contains "no" if odd with input.exec.job as input.exec.command`,
		"named[input.exec.command] := true\n" + `deny contains "no" if named["\ufffd"]`,
		"named[input.exec.command].deep := true\n" + `deny contains "no" if named["\ufffd"]`,
		"named[input].deep contains 1\n" + `deny contains "no" if { named[all]; all.exec.command == "\ufffd" }`,
		"named[[input.exec.command]].deep := true\n" + `deny contains "no" if named[["\ufffd"]]`,
		"f(_) := 1 if false\nelse := input.exec.command\n" + `deny contains "no" if f(1) == "\ufffd"`,
		"import input as all\n" + `deny contains "no" if all.exec.command == "\ufffd"`,
		`deny contains "no" if { lower("") == "\ufffd" with lower as input.exec.command }`,
		`deny contains "no" if { all := lower("") with lower as input; contains(sprintf("%v", [all]), "\ufffd") }`,
		`deny contains "no" if { not input.exec.command != "\ufffd" }`,
		`deny contains "no" if { some "command", "\ufffd" in input.exec }`,
	} {
		engine, err := Load(t.Context(), []string{folder(t, "rule.rego", "package berth\n"+rule)})
		if err != nil {
			t.Fatal(rule, err)
		}
		for _, command := range []string{"ls", "\ufffd", "\xff", "\ufffd", "ls"} { // JSON would spell the odd two alike.
			if decision, err := engine.Decide(t.Context(), jobOf("1", command)); err != nil || decision.Allow != (command != "\ufffd") {
				t.Errorf("%s\ndecided on %q: %+v, %v", rule, command, decision, err)
			}
		}
	}
}

func TestTheBuiltInPolicyCannotTellOrdinaryJobsApart(t *testing.T) {
	engine, err := Load(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if reach := engine.decision.reach; reach.digest(jobOf("1", "ls").value()) != reach.digest(jobOf("2", "cat").value()) {
		t.Errorf("it reaches %v, so each job is evaluated afresh", reach)
	}
}
