package client_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/berth/berth/pkg/api"
)

func TestFiftyIncrementsLeaveFifty(t *testing.T) {
	s := newSpace(t, "count", "0\n")
	var jobs sync.WaitGroup
	var seen sync.Map
	for range 50 {
		jobs.Go(func() {
			r := s.run(api.BackendIsolate, "n=$(( $(cat count) + 1 )); echo $n > count; echo $n")
			if _, twice := seen.LoadOrStore(r.Stdout, true); twice {
				t.Errorf("two jobs said %q", r.Stdout)
			}
		})
	}
	jobs.Wait()
	s.expect("count", "50\n")
}

// overlap runs a Linux job, and does something else while it is under way.
func (s space) overlap(command string, meanwhile func()) *api.Result {
	started, done := make(signal), make(chan *api.Result)
	go func() {
		request := api.ExecRequest{Workspace: s.name, Backend: api.BackendContainer, Command: api.Text(command + "; echo started; until rm /tmp/go 2>/dev/null; do sleep 0.02; done")}
		done <- must(berth.Run(s.ctx, request, started, io.Discard))
	}()
	<-started
	meanwhile()
	s.run(api.BackendContainer, "touch /tmp/go")
	return <-done
}

func TestALinuxJobMergesOrIsKeptInAFork(t *testing.T) {
	needLinux(t)
	s := newSpace(t, "f", "0", "d/x", "0")
	if r := s.overlap("echo 1 > d/linux; mkdir __pycache__; echo 1 > __pycache__/c", func() {
		s.run(api.BackendIsolate, "echo 1 > d/isolate; mkdir __pycache__; echo 2 > __pycache__/c")
	}); r.Status != api.StatusExited || r.Revision != 3 {
		t.Errorf("changes to different paths gave %+v", r)
	}
	s.expect("d/linux", "1\n", "d/isolate", "1\n", "__pycache__/c", "1\n")
	for command, op := range map[string]api.Op{"printf 1 > f": {Do: api.DoWrite, Path: "f", Data: "1"}, "rm -r d": {Do: api.DoWrite, Path: "d/new"}} {
		r := s.overlap("echo mine > other; "+command, func() { must(s.Change(s.ctx, op)) })
		if r.Status != api.StatusConflict || r.ExitCode == nil || r.Revision != r.Base || r.KeptIn == "" {
			t.Fatalf("%q gave %+v", command, r)
		}
		s.expect("other", "ENOENT", string(op.Path), string(op.Data))
		named(t, r.KeptIn).expect("other", "mine\n")
	}
}

func TestCrossingRenamesMakeNoCycle(t *testing.T) {
	for range 10 {
		s := newSpace(t, "a/x", "x", "b/y", "y")
		var movers sync.WaitGroup
		movers.Go(func() { s.exec(api.ExecRequest{Backend: api.BackendIsolate, Command: "mv a b/a"}) })
		movers.Go(func() { _, _ = s.Change(s.ctx, api.Op{Do: api.DoMove, Path: "b", To: "a/b"}) })
		movers.Wait()
		if got := paths(collect(s.Find(s.ctx, api.FindRequest{Type: api.TypeFile}))); got != "a/b/y a/x" && got != "b/a/x b/y" {
			t.Errorf("the files are %s", got)
		}
	}
}

type appendInput struct{ file, text string }

// Each file is a register that jobs and file calls append to and read. An append that succeeded happened
// exactly once, at one moment; one that met a conflict never happened.
func TestHistoriesAreLinearizable(t *testing.T) {
	needLinux(t)
	s := newSpace(t, "0", "", "1", "")
	var clients sync.WaitGroup
	var mu sync.Mutex
	var history []porcupine.Operation
	start := time.Now()
	for id := range 6 {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(uint64(id), 9))
			for step := range 25 {
				input := appendInput{file: fmt.Sprint(random.IntN(2))}
				if random.IntN(2) == 0 {
					input.text = fmt.Sprintf("%d.%d,", id, step)
				}
				call := time.Since(start)
				if output, happened := s.appendOrRead([]string{"", api.BackendIsolate, api.BackendContainer}[id%3], input); happened {
					mu.Lock()
					history = append(history, porcupine.Operation{ClientId: id, Input: input, Output: output, Call: int64(call), Return: int64(time.Since(start))})
					mu.Unlock()
				}
			}
		})
	}
	clients.Wait()
	for _, file := range []string{"0", "1"} {
		now := int64(time.Since(start))
		history = append(history, porcupine.Operation{Input: appendInput{file: file}, Output: s.text(file), Call: now, Return: now + 1})
	}
	model := porcupine.Model{
		Init: func() any { return "" },
		Step: func(state, input, output any) (bool, any) {
			if text := input.(appendInput).text; text != "" {
				return true, state.(string) + text
			}
			return output == state, state
		},
		Partition: func(all []porcupine.Operation) [][]porcupine.Operation {
			byFile := make([][]porcupine.Operation, 2)
			for _, operation := range all {
				i := strings.Index("01", operation.Input.(appendInput).file)
				byFile[i] = append(byFile[i], operation)
			}
			return byFile
		},
	}
	if verdict := porcupine.CheckOperationsTimeout(model, history, time.Minute); verdict != porcupine.Ok || len(history) < 100 {
		t.Errorf("%d operations: %s", len(history), verdict)
	}
}

func (s space) appendOrRead(backend string, input appendInput) (output string, happened bool) {
	switch {
	case backend == "" && input.text == "":
		return s.text(input.file), true
	case backend == "":
		must(s.Write(s.ctx, api.Op{Path: api.Text(input.file), Append: true}, strings.NewReader(input.text)))
		return "", true
	case input.text == "":
		return s.run(backend, "cat "+input.file).Stdout, true
	}
	r := s.exec(api.ExecRequest{Backend: backend, Command: api.Text("printf " + input.text + " >> " + input.file)})
	if r.Status != api.StatusExited && (r.Status != api.StatusConflict || backend == api.BackendIsolate) {
		s.t.Errorf("got %+v", r)
	}
	return "", r.Status == api.StatusExited
}
