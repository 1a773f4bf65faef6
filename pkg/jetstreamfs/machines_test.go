package jetstreamfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (r *rig) saveMachine(name, text string, save MachineSave) (string, error) {
	w := must(r.Workspace(r.ctx, Key{Tenant: tenant, Name: "w"}, Create))
	defer w.Close()
	save.Files = r.apply(w.Tree().Empty(0o755, 0).Edit(), "tmp/f="+strings.Repeat(text, 100_000)).Tree()
	return w.SaveMachine(r.ctx, name, save)
}

// machineText returns what saveMachine was given, or nothing.
func (r *rig) machineText(machine Machine, err error) string {
	file, err := must(machine, err).Files.Lookup(r.ctx, "tmp/f")
	if err != nil {
		return ""
	}
	return string(must(machine.Files.Bytes(r.ctx, file.Content))[:1])
}

func TestSavedMachinesOutlastCollection(t *testing.T) {
	r := newRig(t)
	mounted := must(r.saveMachine("m", "a", MachineSave{}))
	early := r.open("w")
	check(early.SetSnapshot(r.ctx, "early", 0))
	second := must(r.saveMachine("m", "b", MachineSave{Replaces: mounted, Mounted: mounted}))
	third := must(r.saveMachine("m", "c", MachineSave{Replaces: second, Mounted: mounted}))
	if _, err := r.saveMachine("m", "d", MachineSave{Replaces: second}); !errors.Is(err, ErrMachineReplaced) {
		t.Errorf("a save over another's gave %v", err)
	}
	late := must(early.Latest(r.ctx))
	must(late.Fork(r.ctx, "fork", 0, ForkOptions{Snapshot: "early"})).Close()
	check(late.DeleteSnapshot(r.ctx, "early"))
	late.Close()
	report := must(r.another().GC(r.ctx, tenant, GCOptions{Thorough: true}))
	if freed := report.DeletedBytes - report.RewrittenBytes; freed < 100_000 {
		t.Errorf("collection freed %d bytes", freed)
	}
	cold := r.another()
	w := cold.open("w")
	got := r.machineText(w.Machine(r.ctx, "m", "")) + r.machineText(w.Machine(r.ctx, "m", mounted)) + r.machineText(cold.open("fork").Machine(r.ctx, "m", ""))
	if info := w.Info(); got != "caa" || info.Revision != 0 || info.MachineBytes != 100_000 {
		t.Errorf("the latest, the mounted and the fork's are %q, in %+v", got, info)
	}
	must(r.saveMachine("m", "e", MachineSave{Replaces: third}))
	if _, err := r.open("w").Machine(r.ctx, "m", mounted); !errors.Is(err, ErrMachineReplaced) {
		t.Errorf("after a last save, the mounted one gave %v", err)
	}
	check(r.open("w").ForgetMachines(r.ctx))
	if got := r.machineText(r.open("w").Machine(r.ctx, "m", "")); got != "" {
		t.Errorf("a forgotten machine has %q", got)
	}
}

func TestOldestSavedMachineGoes(t *testing.T) {
	r := newRig(t)
	for i := range maxMachines + 1 {
		must(r.saveMachine(fmt.Sprint(i), fmt.Sprint(i), MachineSave{}))
	}
	w := r.open("w")
	if got := r.machineText(w.Machine(r.ctx, "0", "")) + r.machineText(w.Machine(r.ctx, "1", "")); got != "1" || w.Info().MachineBytes != maxMachines*100_000 {
		t.Errorf("the first two are %q, and all have %d bytes", got, w.Info().MachineBytes)
	}
}

func TestCheckNamesADamagedMachine(t *testing.T) {
	r := newRig(t)
	must(r.saveMachine("m", "a", MachineSave{}))
	pack := must(filepath.Glob(r.dir + "/packs/*/*/*"))[0]
	data := must(os.ReadFile(pack))
	data[1000]++
	check(os.WriteFile(pack, data, 0o600))
	problems := must(r.Check(r.ctx, tenant, CheckOptions{})).Problems
	if len(problems) != 1 || problems[0].Where != "a saved machine" || problems[0].Path != "/tmp/f" {
		t.Errorf("got %+v", problems)
	}
}
