package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/pkg/api"
)

const mountRules = `
mountable contains source if { input.caller.name != "stranger"; some source in ["s3://datasets/open", "s3://missing", "s3://berth"] }
hidden contains "*.key"
`

// A lake is MinIO, behind a proxy that counts what objects it serves.
type lake struct {
	t       *testing.T
	client  *minio.Client
	fetched atomic.Int64
	// beforeRange, if set, is called once, before a range that is not an object's first.
	beforeRange atomic.Pointer[func()]
	big         []byte
	env         []string
}

// newLake fills a bucket beside a fleet's own.
func newLake(f *fleet) *lake {
	aws := variablesOf(f.own)
	endpoint, id, secret := must(url.Parse(aws["AWS_ENDPOINT_URL"])), aws["AWS_ACCESS_KEY_ID"], aws["AWS_SECRET_ACCESS_KEY"]
	l := &lake{t: f.t, big: make([]byte, 16<<20+5)}
	l.client = must(minio.New(endpoint.Host, &minio.Options{Creds: credentials.NewStaticV4(id, secret, ""), Region: "us-east-1"}))
	proxy := httputil.NewSingleHostReverseProxy(endpoint)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.RawQuery == "" {
			l.fetched.Add(response.ContentLength)
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if span := r.Header.Get("Range"); span != "" && !strings.HasPrefix(span, "bytes=0-") {
			if do := l.beforeRange.Swap(nil); do != nil {
				(*do)()
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	f.t.Cleanup(server.Close)
	l.env = []string{"BERTH_MOUNT_ENDPOINT=" + server.URL, "BERTH_MOUNT_ACCESS_KEY_ID=" + id, "BERTH_MOUNT_SECRET_ACCESS_KEY=" + secret}

	check(l.client.MakeBucket(f.t.Context(), "datasets", minio.MakeBucketOptions{}))
	must(rand.NewChaCha8([32]byte{}).Read(l.big))
	l.put("open/big/noise", l.big)
	for key, text := range map[string]string{
		"closed/file": "closed\n", "open/t/a.csv": "x,1\ny,2\n", "open/t/a/b c+é%20&.txt": "odd\n", "open/t/a/empty": "", "open/t/folder/": "",
		"open/t/id.key": "secret\n", "open/t/lib.mjs": "export const answer = 42",
	} {
		l.put(key, []byte(text))
	}
	var puts errgroup.Group
	puts.SetLimit(8)
	for i := range 1030 { // It is more than a page, of S3's and of the guest's.
		puts.Go(func() error { l.put(fmt.Sprintf("open/many/%04d", i), fmt.Appendln(nil, i)); return nil })
	}
	check(puts.Wait())
	return l
}

func (l *lake) put(key string, data []byte) {
	must(l.client.PutObject(l.t.Context(), "datasets", key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{DisableContentSha256: true, DisableMultipart: true}))
}

func TestMounts(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	l := newLake(f)
	rules := regoFile(t, mountRules)

	f.berth("policy", "push", rules)
	f.refused("set BERTH_MOUNT_ENDPOINT", "mount", "s3://datasets/open") // The fleet's own credentials are not used.
	f.processes["coordinator"].Stop()
	f.own = append(f.own, l.env...)
	f.start("second", "coordinator")
	eventually(t, "the coordinator answers", func() bool { return f.status().Running })
	f.refused("holds the fleet's own data", "mount", "s3://berth/default")
	f.berth("mount", "s3://datasets/open")

	u, _ := newHome(t, append(l.env, "BERTH_JS_ENGINE="+jsEngine(t))...)
	u.refused("no rule mountable covers s3://datasets/open/", "mount", "s3://datasets/open")
	u.berth("policy", "push", rules)
	u.needLinux()
	u.expect("/mnt/m  s3://datasets/open/\n", "mount", "s3://datasets/open", "/mnt/m")
	u.berth("exec", "ln -s /mnt/m/t data; echo own >own")
	for _, step := range []struct {
		name string
		run  func(user, *lake)
	}{
		{"are lazy", mountsAreLazy}, {"are alike on every backend", mountsAreAlike}, {"serve file calls", mountsServeFileCalls},
		{"never mix versions", mountsNeverMixVersions}, {"are policy's to allow", mountsNeedPolicy},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(user{t, u.env}, l) })
	}
}

var mountBackends = []string{api.BackendIsolate, api.BackendContainer}

func mountsAreLazy(u user, l *lake) {
	for i, backend := range mountBackends {
		before, offset := l.fetched.Load(), (3+5*i)<<20
		command := fmt.Sprintf("ls -l /mnt/m/big >/dev/null; tail -c +%d /mnt/m/big/noise | head -c 4 | sha256sum", offset+1)
		r := u.result("exec", "--backend", backend, command)
		if fetched := l.fetched.Load() - before; r.Stdout != fmt.Sprintf("%x  -\n", sha256.Sum256(l.big[offset:][:4])) || fetched != 1<<20 || len(r.Changes) > 0 {
			u.t.Errorf("%s fetched %d bytes, and gave %+v", backend, fetched, r)
		}
	}
	u.berth("fork", "default", "fork")
	u.expect("x,1\ny,2\n", "exec", "-w", "fork", "cat data/a.csv")
	if archive := u.berth("export", "-w", "fork", "-"); len(archive) > 16<<10 || strings.Contains(archive, "x,1") {
		u.t.Errorf("the export has %d bytes", len(archive))
	}
}

func mountsAreAlike(u user, l *lake) {
	const readOnly = "Read-only file system"
	for _, c := range []struct {
		command, want string
		declined      bool
	}{
		{command: "ls /mnt /mnt/m data/", want: "/mnt:\nm\n\n/mnt/m:\nbig\nmany\nt\n\ndata/:\na\na.csv\nfolder\nlib.mjs\n"},
		{command: "cd data; pwd -P; cat a/* ../t/a.csv; cat id.key ../../../workspace/own", want: "/mnt/m/t\nodd\nx,1\ny,2\ncat: id.key: No such file or directory\nown\n"},
		{command: "ls -lR /mnt/m/t; stat -c '%n %s %a %F %y' data/ data/*; du -a data/", want: "data/a.csv 8 644 regular file"},
		{command: "find /mnt/m/t -empty -o -writable; grep -r odd data/; rg -l y,2 data/", want: "/mnt/m/t/a/empty\n/mnt/m/t/folder\ndata/a/b c+é%20&.txt:odd\ndata/a.csv\n"},
		{command: "cd /mnt/m/many; cat 1029 1030; set -- *; echo $# $1 ${!#}", want: "1029\ncat: 1030: No such file or directory\n1030 0000 1029\n"},
		{command: "sha256sum </mnt/m/big/noise", want: fmt.Sprintf("%x", sha256.Sum256(l.big))},
		{command: "while IFS=, read a b; do echo $b; done <data/a.csv; awk -F, '{ print $1 }' data/a.csv", want: "1\n2\nx\ny\n"},
		{command: "cp -r data/ copy; echo z,3 >>copy/a.csv; diff -r data/ copy; stat -c %a copy copy/a.csv", want: "> z,3\n755\n644\n"},
		{command: "for f in /mnt data/ data/a.csv own; do [ -w $f ]; echo $?; done", want: "1\n1\n1\n0\n"},
		{command: "cd data; echo >new; echo >>a.csv; : <>a.csv; echo >a; echo >no/new; echo >/mnt/new; { echo >/dev/fd/3; } 3<a.csv", want: "new: " + readOnly},
		{command: "cd data; touch new a.csv a; touch -c a.csv no; mkdir d a /mnt/d; mkdir -p a a/b/c; echo | tee new; ln -s x new; ln -s x a.csv", want: readOnly},
		{command: "cd data; rm a.csv no; rm -f no a.csv; rmdir folder a no a.csv /mnt/m; chmod 644 a.csv no; chmod -R +x a", want: readOnly},
		{command: "cp own data/; cp own data/a.csv; mv data/a.csv data/b; mv /mnt/m /mnt/n", want: readOnly},
		{command: "mv own data/; cat own", want: readOnly + "\nown\n", declined: true},
		{command: "mv data/a.csv .; cat a.csv", want: "mv: cannot remove 'data/a.csv': " + readOnly + "\nx,1\n", declined: true},
		{command: "rm -r data/a", want: readOnly, declined: true},
		{command: "sed -i s/x/y/ data/a.csv 2>&1 | cut -d: -f3", want: readOnly, declined: true},
		{command: "ln data/a.csv hard", want: "Invalid cross-device link", declined: true},
		{command: "find -L . -xdev", want: ".\n./data\n./own\n", declined: true},
		{command: "git -C data status", want: "not a git repository", declined: true},
	} {
		command, backend := "{ "+c.command+"; } 2>&1", api.BackendIsolate
		if c.declined {
			backend = api.BackendAuto
		}
		linux, chosen := u.result("exec", "--dry-run", "--backend", "container", command), u.result("exec", "--dry-run", "--backend", backend, command)
		if linux.Status != api.StatusExited || !strings.Contains(linux.Stdout, c.want) {
			u.t.Errorf("%s\ngave %+v\nwant %q", c.command, linux, c.want)
		} else if chosen.Status != api.StatusExited || (chosen.Backend != api.BackendIsolate) != c.declined || chosen.Stdout != linux.Stdout || *chosen.ExitCode != *linux.ExitCode || !slices.Equal(chosen.Changes, linux.Changes) {
			u.t.Errorf("%s\ngave %+v\nand in Linux %+v", c.command, chosen, linux)
		}
	}
	u.expect("/mnt/m/t\n", "exec", "--cwd", "/mnt/m/t", "pwd")
	u.expect("42 x,1 8 a,a.csv,folder,lib.mjs EROFS EROFS EROFS EROFS EROFS EXDEV\n", "exec", "--lang", "js", `
		import fs from "node:fs";
		import { answer } from "/mnt/m/t/lib.mjs";
		const code = (call, ...args) => { try { call(...args); } catch (error) { return error.code; } };
		const file = "data/a.csv";
		console.log(answer, fs.readFileSync(file, "utf8").slice(0, 3), fs.statSync(file).size, fs.readdirSync("data").join(),
			code(fs.writeFileSync, file, ""), code(fs.accessSync, file, fs.constants.W_OK), code(fs.rmSync, "data/a", { recursive: true }),
			code(fs.chmodSync, file, 0), code(fs.renameSync, file, "data/b"), code(fs.renameSync, file, "b"));`)
}

func mountsServeFileCalls(u user, l *lake) {
	u.expect("m\n", "ls", "/mnt")
	u.expect("x,1\ny,2\nown\n", "read", "data/a.csv", "/mnt/m/../../workspace/own")
	u.expect("/mnt/m/t/a/b c+é%20&.txt\n/mnt/m/t/a/empty\n/mnt/m/t/a.csv\n/mnt/m/t/lib.mjs\n", "find", "--type", "f", "data")
	u.expect("/mnt/m/t/a.csv:2:y,2\n", "grep", "^y", "data")
	u.expect("data\nown\n", "find")
	if u.berth("read", "/mnt/m/big/noise") != string(l.big) {
		u.t.Error("a large file was read wrongly")
	}
	u.refused("No such file", "read", "data/id.key")
	u.refused("is mounted", "publish", "data/a.csv")
	for _, args := range [][]string{{"write", "data/new"}, {"rm", "data/a.csv"}, {"mv", "own", "data/own"}, {"mkdir", "/mnt/m/d"}, {"chmod", "600", "data/a.csv"}} {
		u.refused("Read-only file system", args...)
	}
	server := u.variables()
	request := must(http.NewRequest(http.MethodGet, server["BERTH_HTTP"]+"/v1/workspaces/default/files/%2Fmnt/m/t/a.csv", nil))
	request.Header = http.Header{"Authorization": {"Bearer " + server["BERTH_TOKEN"]}, "Range": {"bytes=4-6"}}
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	if body := must(io.ReadAll(response.Body)); string(body) != "y,2" {
		u.t.Errorf("HTTP gave %s: %s", response.Status, body)
	}
}

func mountsNeverMixVersions(u user, l *lake) {
	const changed = "read s3://datasets/open/moving: it was changed or removed"
	arm := func(version byte) {
		l.put("open/moving", bytes.Repeat([]byte{version}, 2<<20))
		l.beforeRange.Store(new(func() { l.put("open/moving", bytes.Repeat([]byte{'!'}, 2<<20)) }))
	}
	for _, backend := range mountBackends {
		arm(backend[0])
		if r := u.result("exec", "--backend", backend, "cat /mnt/m/moving >copy; true"); r.Status != api.StatusFailed || !strings.Contains(r.Reason, changed) || r.Revision != r.Base {
			u.t.Errorf("%s gave %+v", backend, r)
		}
		u.expect("!", "exec", "--backend", backend, "head -c 1 /mnt/m/moving")
	}
	arm('r')
	u.refused(changed, "read", "/mnt/m/moving")
}

func mountsNeedPolicy(u user, _ *lake) {
	u.refused("no rule mountable covers s3://datasets/closed/", "mount", "s3://datasets/closed")
	u.refused("invalid source", "workspace", "label", "default", "mount.x=s3://datasets/open/../closed")
	u.refused("NoSuchBucket", "mount", "s3://missing")
	u.refused("make a symlink", "mount", "s3://datasets/open", "/workspace/data")
	u.expect("/mnt/m  s3://datasets/open/\n", "mount")

	stranger := user{u.t, append(slices.Clone(u.env), "NATS_TOKEN="+strings.TrimSpace(u.berth("token", "create", "stranger")))}
	stranger.expect("own\n", "read", "own")
	stranger.refused("the mount m is closed", "read", "data/a.csv")
	stranger.refused("the mount m is closed", "exec", "true")
	colleague := user{u.t, append(slices.Clone(u.env), "NATS_TOKEN="+strings.TrimSpace(u.berth("token", "create", "colleague")))}
	colleague.expect("x,1\ny,2\n", "read", "data/a.csv")
	colleague.refused("from whom paths are hidden", "mount", "s3://datasets/open", "again")
	if log := u.berth("audit"); !strings.Contains(log, "mounts s3://datasets/open/") || !strings.Contains(log, "covers s3://datasets/closed/") {
		u.t.Errorf("the log has:\n%s", log)
	}

	service := u.result("exec", "--backend", "container", "(until [ -e go ]; do sleep 0.05; done; cat data/a.csv >seen; sleep 600) >/dev/null 2>&1 &").Service
	u.berth("write", "go")
	eventually(u.t, "the service reads its mount", func() bool { seen, _, _ := u.try("", "read", "seen"); return seen == "x,1\ny,2\n" })
	u.berth("unmount", "m")
	u.refused("mounts changed", "wait", service)
	u.refused("there is no mount m", "unmount", "m")
	stranger.expect("", "exec", "ls -A /mnt")
}
