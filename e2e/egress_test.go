package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
)

const remoteToken = "pat-0123456789abcdef"

// The server finds this name in a hosts file of its own, so that nothing is looked up.
const remoteHost = "remote.test"

func npmPackage() []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	archive := tar.NewWriter(packer)
	for name, text := range map[string]string{"package/package.json": `{"name": "answer", "version": "1.0.0"}`, "package/index.js": "module.exports = 42"} {
		check(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		must(archive.Write([]byte(text)))
	}
	check(archive.Close())
	check(packer.Close())
	return packed.Bytes()
}

func wheel() []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, text := range map[string]string{
		"answer.py": "value = 42", "answer-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n", "answer-1.0.dist-info/RECORD": "",
		"answer-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	} {
		must(must(archive.Create(name)).Write([]byte(text)))
	}
	check(archive.Close())
	return packed.Bytes()
}

// startRemote serves an npm registry, a Python index and a git remote over HTTPS, all only to the holder of remoteToken.
func startRemote(t *testing.T, repositories string) (url, certificateFile string) {
	routes := http.NewServeMux()
	routes.HandleFunc("/npm/answer", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "answer", "version": "1.0.0", "dist": {"tarball": "%s/answer.tgz"}}}}`, url)
	})
	routes.HandleFunc("/answer.tgz", func(w http.ResponseWriter, _ *http.Request) { must(w.Write(npmPackage())) })
	routes.HandleFunc("/simple/answer/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!DOCTYPE html><a href="/answer-1.0-py3-none-any.whl">answer-1.0-py3-none-any.whl</a>`)
	})
	routes.HandleFunc("/answer-1.0-py3-none-any.whl", func(w http.ResponseWriter, _ *http.Request) { must(w.Write(wheel())) })
	routes.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) })
	routes.Handle("/git/", &cgi.Handler{
		Path: testenv.Need(t, "git"), Args: []string{"http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + repositories, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"},
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "agent" || password != remoteToken {
			http.Error(w, "no token", http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{DNSNames: []string{remoteHost}, NotAfter: time.Now().Add(time.Hour)}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	url, certificateFile = strings.Replace(server.URL, "127.0.0.1", remoteHost, 1), filepath.Join(t.TempDir(), "remote.pem")
	check(os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	return url, certificateFile
}

func TestPackagesAndGitThroughTheProxy(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"/usr/bin/npm", "/usr/bin/curl", "/usr/bin/pip3"} {
		testenv.Need(t, program)
	}
	repositories := t.TempDir()
	url, certificate := startRemote(t, repositories)
	check(exec.Command("git", "init", "-q", "--bare", "-b", "main", repositories+"/repo").Run())
	u, home := newHome(t, "SSL_CERT_FILE="+certificate)
	hosts := filepath.Join(t.TempDir(), "hosts")
	check(os.WriteFile(hosts, []byte("127.0.0.1 localhost "+remoteHost+"\n"), 0o644))
	up := exec.Command(testenv.Need(t, "unshare"), "--mount", "sh", "-c", `mount --bind "$0" /etc/hosts && berth up`, hosts)
	up.Env = u.env
	if output, err := up.CombinedOutput(); err != nil {
		testenv.Missing(t, "a mount namespace needs root: %s", output)
	}
	u.needLinux()
	if _, stderr, status := u.try(remoteToken+"\r\n", "secret", "set", "remote", "--host", remoteHost, "--user", "agent"); status != 0 {
		t.Fatal(stderr)
	}
	fetch := func(want string, flags ...string) {
		t.Helper()
		if r := u.result(append(append([]string{"exec"}, flags...), "curl -sS "+url+"/echo")...); !strings.Contains(r.Stdout, want) {
			t.Errorf("curl gave %+v, want %q", r, want)
		}
	}
	fetch("the host remote.test is closed: the job did not ask for it: add --net remote.test")
	fetch("it has a loopback address", "--net", remoteHost)
	u.berth("policy", "push", regoFile(t, "private_networks contains \"127.0.0.1\"\nwithheld_secrets contains \"remote\" if input.workspace.name == \"stranger\""))
	u.berth("workspace", "set", "default", "--net", remoteHost)
	fetch("Basic ****", "--backend", "container")
	fetch("Basic ****", "--backend", "isolate")
	if r := u.result("exec", "-w", "stranger", "--net", remoteHost, "curl -sSk "+url+"/echo"); r.Stdout != "no token\n" {
		t.Errorf("a job whose secret is withheld gave %+v", r)
	}

	for _, step := range [][3]string{
		{"npm install --loglevel=error >&2 --no-audit --fetch-retries 0 --no-update-notifier --registry URL/npm answer && node -p 'require(\"answer\")'", "container", "42\n"},
		{"pip3 install -q --disable-pip-version-check --root-user-action ignore -i URL/simple -t lib answer && PYTHONPATH=lib python3 -c 'import answer; print(answer.value)'", "container", "42\n"},
		{"git init -q -b main one && cd one && echo pushed > file && git add . && git commit -qm first && git push -q URL/git/repo main", "container", ""},
		{"git clone -q URL/git/repo two && cat two/file", "isolate", "pushed\n"},
		{"curl -sS -o /dev/null URL/echo; test -e /proc/self", "container", ""},
		{"uname >/dev/null; git clone -q URL/git/repo three && cat three/file", "container", "pushed\n"},
	} {
		r := u.result("exec", strings.ReplaceAll(step[0], "URL", url))
		if r.Status != api.StatusExited || *r.ExitCode != 0 || r.Backend != step[1] || r.Stdout != step[2] || len(r.Hosts) != 1 || r.Hosts[0].ReceivedBytes == 0 {
			t.Errorf("%q gave %+v", step[0], r)
		}
	}
	if log := u.berth("audit", "--action", "egress"); !strings.Contains(log, "sends the secret remote") || !strings.Contains(log, "did not ask") || !strings.Contains(log, "loopback") {
		t.Errorf("the log has:\n%s", log)
	}
	u.berth("down")
	check(filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && bytes.Contains(must(os.ReadFile(path)), []byte(remoteToken)) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	}))
}
