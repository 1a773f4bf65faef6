package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// By default an agent probes clouds' metadata addresses, Consul and HashiCorp's update service.
const agentConfig = `
disable_update_check = true
log_level            = "error"

consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}

client {
  network_interface = "lo"
  cpu_total_compute = 200000
  memory_total_mb   = 400000
  disk_total_mb     = 1000000
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100

  host_volume "berth-nats[0]" { path = "DIR/data" }
  host_volume "berth-nats[1]" { path = "DIR/data" }
  host_volume "berth-nats[2]" { path = "DIR/data" }
  host_volume "berth-minio[0]" { path = "DIR/data" }
}
`

// prepareHost installs the programs for the user nobody, as two releases. The latest compiled guests save seconds.
const prepareHost = `
umask 022; chmod 755 "$1"; cd "$1"; mkdir -p bin nomad data/cache; ln -s bin next
cp -lL "$2"/* "$3" bin || cp --remove-destination "$2"/* "$3" bin
if cd "$4"; then ls -t guest-*/wazero-v*/* | head -n 2 | xargs -r cp --parents -t "$1/data/cache"; fi
chown -R nobody "$1/data"
`

// isolated runs the test again in namespaces of its own, and reports whether this is that run. There it has no network
// but loopback, Nomad finds no cgroups of the host's to manage, and every process and mount ends with the test.
func isolated(t *testing.T) bool {
	if os.Getenv(builtVariable) != "" {
		if interfaces := must(net.Interfaces()); os.Getpid() != 1 || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
			t.Fatalf("the test is not alone with loopback: %v", interfaces)
		}
		return true
	}
	if os.Geteuid() != 0 {
		testenv.Missing(t, "it takes root to run Nomad's tasks as their users")
	}
	testenv.Need(t, "ip")
	// It is removed from outside, where none of Nomad's mounts is in the way.
	temporary := must(os.MkdirTemp("", "berth-nomad-")) //nolint:usetesting // The tasks' users must be able to enter it.
	defer os.RemoveAll(temporary)
	check(os.Chmod(temporary, 0o755))
	again := exec.Command(testenv.Need(t, "unshare"), "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-ec",
		`ip link set lo up; ! mountpoint -q /sys/fs/cgroup || umount --lazy /sys/fs/cgroup; exec "$@"`, "sh",
		must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$", "-test.timeout=9m")
	again.Env, again.SysProcAttr = append(os.Environ(), builtVariable+"="+bin, "TMPDIR="+temporary), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var output strings.Builder
	again.Stdout, again.Stderr = &output, &output
	check(again.Start())
	t.Parallel() // Only now, so that the longest test does not wait for a turn.
	err := again.Wait()
	if t.Log(output.String()); err != nil {
		t.Fatal(err)
	} else if strings.Contains(output.String(), "--- SKIP") {
		t.SkipNow()
	}
	return false
}

// A nomad is a development agent, and a folder in which its tasks' user finds the programs.
type nomad struct {
	t   *testing.T
	dir string
}

func startNomad(t *testing.T) *nomad {
	n := &nomad{t, must(os.MkdirTemp("", ""))} //nolint:usetesting // Nomad's mounts would keep the test from removing it.
	n.run("sh", "-ec", prepareHost, "sh", n.dir, bin, testenv.Need(t, "minio"), filepath.Join(must(os.UserCacheDir()), "berth", "wazero"))
	check(os.WriteFile(n.dir+"/agent.hcl", []byte(strings.ReplaceAll(agentConfig, "DIR", n.dir)), 0o600))
	agent := exec.Command("nomad", "agent", "-dev", "-data-dir", n.dir+"/nomad", "-config", "../deploy/nomad/client.hcl", "-config", n.dir+"/agent.hcl")
	log := must(os.Create(n.dir + "/agent.log"))
	defer log.Close()
	agent.Env, agent.Stdout, agent.Stderr = n.environment(), log, log
	check(agent.Start())
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := exec.Command("sh", "-c", `cd "$1"; tail -n 12 agent.log nomad/alloc/*/alloc/logs/*.stderr.0`, "sh", n.dir).CombinedOutput()
			t.Logf("%s", logs)
		}
		_ = agent.Process.Signal(os.Interrupt) // A development agent ends its tasks, and unmounts their folders.
		defer time.AfterFunc(20*time.Second, func() { _ = agent.Process.Kill() }).Stop()
		_ = agent.Wait()
	})
	eventually(t, "Nomad has its node", func() bool { return strings.Contains(get(nomadAddress, "/v1/nodes"), `"Status":"ready"`) })
	return n
}

const nomadAddress = "127.0.0.1:4646"

func (n *nomad) environment() []string {
	return environment("NOMAD_ADDR=http://"+nomadAddress, "CHECKPOINT_DISABLE=1", "HOME="+n.dir)
}

func (n *nomad) run(program string, args ...string) {
	n.t.Helper()
	command := exec.Command(program, args...)
	command.Env = n.environment()
	if output, err := command.CombinedOutput(); err != nil {
		n.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
}

// deploy runs a job file with variables, of which later ones win.
func (n *nomad) deploy(job string, variables ...string) {
	args := []string{"job", "run", "-detach", "-preserve-counts", "-var=bin_dir=" + n.dir + "/bin", "-var=min_healthy_time=1s"}
	if job != "vm-worker" {
		args = append(args, "-var=user=nobody")
	}
	for _, variable := range variables {
		args = append(args, "-var="+variable)
	}
	n.run("nomad", append(args, "../deploy/nomad/"+job+".nomad.hcl")...)
}

func ask[T any](path string) (reply T) {
	_ = json.Unmarshal([]byte(get(nomadAddress, "/v1/"+path)), &reply) // An error leaves it zero, and the caller asks again.
	return reply
}

// await waits until the job's latest version is deployed, which takes its checks to pass, and only so many allocations are left.
func (n *nomad) await(job string, count int) {
	n.t.Helper()
	began := time.Now()
	eventually(n.t, fmt.Sprint(job, " has ", count, " healthy allocations"), func() bool {
		time.Sleep(200 * time.Millisecond)
		latest, running := ask[struct{ Version int }]("job/berth-"+job), 0
		deployment := ask[struct {
			JobVersion int
			Status     string
		}]("job/berth-" + job + "/deployment")
		for _, allocation := range ask[[]struct {
			ClientStatus string
			TaskStates   map[string]struct {
				Restarts int
				Events   []struct {
					DisplayMessage string
					ExitCode       int
				}
			}
		}]("job/berth-" + job + "/allocations") {
			for _, task := range allocation.TaskStates {
				for _, event := range task.Events {
					if task.Restarts > 0 || allocation.ClientStatus == "failed" || event.ExitCode != 0 {
						n.t.Fatalf("a task of %s did not run, or did not end cleanly: %+v", job, task)
					}
				}
			}
			if allocation.ClientStatus != "complete" {
				running++
			}
		}
		return deployment.JobVersion == latest.Version && deployment.Status == "successful" && running == count
	})
	n.t.Logf("%s: %d after %v", job, count, time.Since(began).Round(100*time.Millisecond))
}

func (n *nomad) addresses(service string) (addresses []string) {
	for _, instance := range ask[[]struct {
		Address string
		Port    int
	}]("service/" + service) {
		addresses = append(addresses, fmt.Sprint(instance.Address, ":", instance.Port))
	}
	return addresses
}

func TestTheJobFilesOnNomad(t *testing.T) {
	for _, program := range []string{"nomad", "minio", "jq"} {
		testenv.Need(t, program)
	}
	if !isolated(t) {
		return
	}
	n := startNomad(t)
	f := &fleet{user: user{t, environment()}, config: n.dir + "/fleet"}
	f.berth("nats-config", f.config, "--server", "127.0.0.1:4221:6221,127.0.0.1:4222:6222,127.0.0.1:4223:6223", "--store-dir", n.dir+"/data")
	check(os.WriteFile(f.config+"/shared.env", []byte("AWS_ENDPOINT_URL=http://127.0.0.1:9000\nAWS_ACCESS_KEY_ID=berth\nAWS_SECRET_ACCESS_KEY=a \"quoted\" #secret&=\n"), 0o600))
	f.env = environment(f.variables("operator")...)
	n.run("../deploy/nomad/put-secrets", f.config)

	isolates := []string{"min=1", "slots=2", "code_cache=" + n.dir + "/data/cache"}
	servers := []string{"uid=65534"}
	n.deploy("nats", servers...)
	n.deploy("minio", "drives="+n.dir+"/data/minio")
	n.deploy("isolate-worker", isolates...)
	n.deploy("coordinator", "shutdown_delay=0s")
	n.deploy("vm-worker", "min=1", "driver=namespaces")
	eventually(t, "a host without KVM is passed over", func() bool {
		return strings.Contains(get(nomadAddress, "/v1/job/berth-vm-worker/evaluations"), "${meta.kvm} = true")
	})
	n.run("nomad", "node", "meta", "apply", "kvm=true")
	for job, count := range map[string]int{"nats": 3, "minio": 1, "coordinator": 2, "isolate-worker": 1, "vm-worker": 1} {
		n.await(job, count)
	}
	if gateways := n.addresses("berth-gateway"); len(gateways) != 2 || !strings.Contains(get(gateways[0], "/v1/status"), api.CodeUnauthorized) {
		t.Errorf("the gateways are at %q", gateways)
	}
	for job, backend := range map[string]string{"isolate-worker": "isolate", "vm-worker": "container"} {
		policies := ask[[]struct{ ID string }]("scaling/policies?job=berth-" + job)
		if len(policies) != 1 || !strings.Contains(get(nomadAddress, "/v1/scaling/policy/"+policies[0].ID), `berth_queue_jobs{backend=\"`+backend) {
			t.Errorf("%s has no scaling policy on its queue", job)
		}
	}

	finish := keepBusy(f)
	eventually(t, "the queue shows the lack of workers", func() bool {
		return scrape(n.addresses("berth-coordinator")[0])[`berth_queue_jobs{backend="isolate",state="waiting"}`] > 0
	})
	scale := func(isolate, linux int) {
		n.run("nomad", "job", "scale", "-detach", "berth-isolate-worker", fmt.Sprint(isolate))
		n.run("nomad", "job", "scale", "-detach", "berth-vm-worker", fmt.Sprint(linux))
		n.await("isolate-worker", isolate)
		n.await("vm-worker", linux)
		f.awaitWorkers(isolate + linux)
	}
	scale(3, 2)
	for _, address := range n.addresses("berth-isolate-worker") {
		eventually(t, "each worker has run a job", func() bool { return scrape(address)[`berth_jobs_total{backend="isolate",status="exited"}`] > 0 })
	}
	scale(1, 1)

	upgrade := "bin_dir=" + n.dir + "/next"
	n.deploy("coordinator", "shutdown_delay=0s", upgrade)
	n.deploy("isolate-worker", append(isolates, upgrade)...)
	n.deploy("vm-worker", "min=1", "driver=namespaces", upgrade)
	for job, count := range map[string]int{"coordinator": 2, "isolate-worker": 1, "vm-worker": 1} {
		n.await(job, count)
	}
	if os.Getenv("BERTH_TEST_WHOLE") != "" {
		n.deploy("nats", append(servers, upgrade)...)
		n.await("nats", 3)
	}
	finish()
	f.berth("fsck")
}

// keepBusy has clients append their jobs' numbers to files. Finish checks that every job ran, and ran once.
func keepBusy(f *fleet) (finish func()) {
	conn := f.connect("operator")
	berth, done := client.New(conn), make(chan struct{})
	var clients sync.WaitGroup
	for i, backend := range []string{"isolate", "isolate", "isolate", "isolate", "isolate", "isolate", "container", "container"} {
		clients.Go(func() {
			workspace, want := fmt.Sprint("busy-", i), ""
			for job := 0; ; job++ {
				select {
				case <-done:
					f.t.Logf("%s: %d jobs", backend, job)
					f.expect(want, "read", "-w", workspace, "log")
					return
				case <-f.t.Context().Done():
					return
				default:
				}
				request := api.ExecRequest{Workspace: workspace, Backend: backend, ID: fmt.Sprint(job), Command: api.Text(fmt.Sprintf("sleep 0.5; echo %d >>log", job))}
				if result, err := insist(f.t, berth, request); f.t.Context().Err() != nil {
					return
				} else if err != nil || result.Status != api.StatusExited {
					f.t.Errorf("job %d of %s gave %+v, %v", job, workspace, result, err)
					return
				}
				want += fmt.Sprintln(job)
			}
		})
	}
	f.t.Cleanup(clients.Wait)
	return func() {
		close(done)
		clients.Wait()
	}
}

// insist sends a request again under its ID when its coordinator or its connection goes, as a client of a fleet should.
func insist(t *testing.T, berth *client.Client, request api.ExecRequest) (result *api.Result, err error) {
	for range 60 {
		result, err = berth.Exec(t.Context(), request)
		if refusal, ok := errors.AsType[*api.Error](err); !ok || (refusal.Code != api.CodeUnavailable && refusal.Code != api.CodeStorage) {
			break
		}
		time.Sleep(500 * time.Millisecond)
	}
	return result, err
}
