package isolate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/isolate"
	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/shell/shelltest"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// options hold the guest as built from source. The cache outlives the tests, to spare the next run.
var options = sync.OnceValues(func() (isolate.Options, error) {
	guest, err := image.Build(context.Background())
	if err != nil {
		return isolate.Options{}, err
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return isolate.Options{}, err
	}
	store, err := chunks.NewDiskStore(filepath.Join(dir, "berth-test", "chunks"))
	return isolate.Options{Guest: guest, CacheDir: filepath.Join(dir, "berth-test", "wazero"), JavaScript: quickjs.Source{Store: store}}, err
})

var shared = sync.OnceValues(func() (*isolate.Runtime, error) {
	opts, err := options()
	if err != nil {
		return nil, err
	}
	return isolate.New(context.Background(), opts)
})

func start(t testing.TB) *isolate.Runtime {
	t.Helper()
	r, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func expect(t *testing.T, edit *jetstreamfs.Edit, script, stdout string) {
	t.Helper()
	got, err := shelltest.Run(t.Context(), start(t), edit, script)
	if err != nil || got != (shelltest.Result{Stdout: stdout}) {
		t.Errorf("%s\ngave %+v, %v\nwant %q", script, got, err, stdout)
	}
}

func TestPipelinesStreamAcrossTheBoundary(t *testing.T) {
	for script, want := range map[string]string{
		`echo hi`: "hi\n",
		`seq 1000000 | grep 7 | while read l; do echo "<$l>"; done | head -2`:                "<7>\n<17>\n",
		`yes | while read l; do echo $l; done | head -1; echo ${PIPESTATUS[@]}`:              "y\n141 141 0\n",
		`while :; do echo y; done | cat | { read a; echo $a; }`:                              "y\n",
		`seq 30000 | { read a; cat; } | awk '{ s += $1 } END { print s }'`:                   "450014999\n",
		`echo 1 > f; find . -name f -exec bash -c 'cat "$1" | tr 1 2' _ {} \;`:               "2\n",
		`timeout 0.05 bash -c 'while :; do :; done' | cat; echo ${PIPESTATUS[0]}`:            "124\n",
		`timeout 0.05 bash -c '{ echo a; sleep 9; } | sort'; echo $?`:                        "124\n",
		`timeout 0.05 awk 'BEGIN { while (1) ; }'; echo $?`:                                  "124\n",
		`{ while [ ! -e f ]; do :; done; echo b; } & sleep 0.01; echo a; touch f; wait`:      "a\nb\n",
		`[ "$SRANDOM$SRANDOM" != "$(bash -c 'echo $SRANDOM$SRANDOM')" ] && echo independent`: "independent\n",
	} {
		expect(t, testenv.Edit(t), script, want)
	}
}

func TestJobsShareNothing(t *testing.T) {
	seen := map[string]bool{}
	for range 20 {
		got, err := shelltest.Run(t.Context(), start(t), testenv.Edit(t), `echo "$x" $SRANDOM$SRANDOM; x=leak; a=({1..200}$x)`)
		if err != nil || seen[got.Stdout] || strings.Contains(got.Stdout, "leak") {
			t.Fatalf("%+v, %v", got, err)
		}
		seen[got.Stdout] = true
	}
}

func TestRunawaysEndAtANamedLimit(t *testing.T) {
	for script, name := range map[string]string{
		`s=x; while :; do s=$s$s; done`:                "memory",
		`x=$(yes)`:                                     "memory",
		`awk 'BEGIN { s = "x"; while (1) s = s s }'`:   "memory",
		`printf -v s %900000000s`:                      "memory",
		`f() { f; }; f`:                                "function nesting",
		`f() { echo $(f); }; f`:                        "function nesting",
		`x='eval "$x"'; eval "$x"`:                     "function nesting",
		`echo '. ./s' > s; . ./s`:                      "function nesting",
		`echo {1..99999999999}`:                        "brace expansion",
		`echo {1..2000}{1..2000}`:                      "brace expansion",
		`printf -v p '(%.0s' {1..20000}; echo $(($p))`: "nesting",
		`a='b[a]'; echo $((a))`:                        "nesting",
		`while :; do sleep 9 & done`:                   "process",
	} {
		a := shelltest.Attempt(testenv.Edit(t), script)
		if name == "memory" {
			a.Limits.MemoryBytes = 32 << 20
		}
		_, err := start(t).Run(t.Context(), a)
		if limit, ok := errors.AsType[*abandon.LimitError](err); !ok || limit.Name != name {
			t.Errorf("%s: got %v, want the %s limit", script, err, name)
		}
	}
	expect(t, testenv.Edit(t), `f() { (( $1 )) && f $(($1 - 1)) || echo deep; }; f 900 | head -1`, "deep\n")
}

func TestNothingOfTheHostIsReachable(t *testing.T) {
	t.Setenv("BERTH_TEST_SECRET", "secret")
	expect(t, testenv.Edit(t), `echo "$BERTH_TEST_SECRET"; printenv BERTH_TEST_SECRET || echo unset`, "\nunset\n")
	for _, script := range []string{
		`cat /etc/passwd`, `read l < /etc/passwd`, `. ../etc/profile`, `echo /etc/*`, `[ -e /proc/self ]`, `cd /usr`, `echo ~root`,
		`ln -s /etc e; echo e/*`, `echo x > /var/x`, `echo x > /tmp/left`, `awk '{}1' /etc/passwd`, `echo $HOSTNAME`,
		`uname`, `command -v python3`, `/usr/bin/id`,
	} {
		got, err := shelltest.Run(t.Context(), start(t), testenv.Edit(t), script)
		if _, ok := errors.AsType[*abandon.Declined](err); !ok || got.Stdout != "" {
			t.Errorf("%s: got %+v, %v", script, got, err)
		}
	}
}

// stopOnOutput ends a context when the job first writes.
type stopOnOutput context.CancelFunc

func (stop stopOnOutput) Write(p []byte) (int, error) {
	time.AfterFunc(10*time.Millisecond, stop)
	return len(p), nil
}

func TestStoppingKeepsChanges(t *testing.T) {
	idle, hold := io.Pipe()
	defer hold.Close()
	for _, forever := range []string{
		`while :; do :; done`, `sleep 100`, `read l`, `cat | sort`, `yes > /dev/null`, `awk 'BEGIN { while (1) ; }'`,
		`printf -v s %0999d; [[ $s == *(*(*(*(0))))1 ]]`,
	} {
		ctx, stop := context.WithCancel(t.Context())
		a := shelltest.Attempt(testenv.Edit(t), "exec 3> f; echo kept >&3; echo; "+forever)
		a.Stdin, a.Stdout = idle, stopOnOutput(stop)
		outcome, err := start(t).Run(ctx, a)
		if stop(); err != nil || !outcome.Stopped {
			t.Fatalf("%s: %+v, %v", forever, outcome, err)
		}
		if data, err := view.New(t.Context(), a.Edit, view.Options{}).FS(job.Root).ReadFile("f"); string(data) != "kept\n" {
			t.Errorf("%s: left %q, %v", forever, data, err)
		}
	}
}

func TestStandardInput(t *testing.T) {
	var out shelltest.Buffer
	a := shelltest.Attempt(testenv.Edit(t), `read first; echo "$first"; wc -c`)
	a.Stdin, a.Stdout = strings.NewReader("one\n"+strings.Repeat("x", 300000)), &out
	if _, err := start(t).Run(t.Context(), a); err != nil || out.String() != "one\n300000\n" {
		t.Errorf("%q, %v", out.String(), err)
	}
}

func TestKeepShell(t *testing.T) {
	a := shelltest.Attempt(testenv.Edit(t), `mkdir d; cd d; export A='x y'; B=1; unset TZ; exit 3`)
	a.KeepShell, a.Env = true, []string{"PATH=/bin", "TZ=UTC"}
	outcome, err := start(t).Run(t.Context(), a)
	if err != nil || outcome.ExitCode != 3 || outcome.Shell == nil {
		t.Fatalf("%+v, %v", outcome, err)
	}
	if got := fmt.Sprintf("%q", *outcome.Shell); got != `{"/workspace/d" ["A=x y" "PATH=/bin" "OLDPWD=/workspace"]}` {
		t.Error(got)
	}
}

func TestCloseEndsRunningJobs(t *testing.T) {
	start(t)
	opts, _ := options()
	r, err := isolate.New(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	closed := make(chan error, 1)
	a := shelltest.Attempt(testenv.Edit(t), "echo; sleep 100")
	a.Stdout = stopOnOutput(func() { closed <- r.Close() })
	for range 2 {
		if _, err := r.Run(t.Context(), a); !errors.Is(err, isolate.ErrClosed) {
			t.Error(err)
		}
	}
	if err := <-closed; err != nil {
		t.Error(err)
	}
}

func BenchmarkRun(b *testing.B) {
	r, edit := start(b), testenv.Edit(b)
	if _, err := shelltest.Run(b.Context(), r, edit, "seq 100 > f"); err != nil {
		b.Fatal(err)
	}
	for name, script := range map[string]string{
		"echo":     "echo hi",
		"pipeline": "cat f | grep x | wc -l",
		"loop":     "for ((i = 0; i < 10000; i++)); do s=$((s + i)); done",
		"lines":    "seq 10000 | while read l; do echo $l; done | wc -l",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := r.Run(b.Context(), shelltest.Attempt(edit, script)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// The evaluator's own tests run outside WebAssembly. This checks that the rewritten guest agrees.
func TestGuestAgreesWithNativeCode(t *testing.T) {
	files, _ := filepath.Glob("../shell/testdata/*.sh")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	edit := testenv.Edit(t)
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range shelltest.Split(string(text)) {
			want, wantErr := shelltest.Run(t.Context(), shelltest.Native{}, edit.Tree().Edit(), c.Script)
			got, err := shelltest.Run(t.Context(), start(t), edit.Tree().Edit(), c.Script)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && got != want {
				t.Errorf("%s:%d\nguest:  %#v, %v\nnative: %#v, %v", file, c.Line, got, err, want, wantErr)
			}
		}
	}
}
