package e2e

import (
	"syscall"
	"testing"
)

func TestSavedMachineMovesToAnotherWorker(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.start("first", "vm-worker")
	f.awaitWorkers(1)
	f.needLinux()
	f.berth("exec", `echo 'echo installed' >/usr/local/bin/tool; chmod +x /usr/local/bin/tool; head -c 5M /dev/urandom >/tmp/f; md5sum /tmp/f >sum`)
	f.start("second", "vm-worker", "--machine-idle", "50ms")
	f.awaitWorkers(2)
	f.processes["first"].Signal(syscall.SIGTERM)
	f.awaitWorkers(1)
	f.expect("installed\n/tmp/f: OK\n", "exec", "tool; md5sum -c sum; echo idle >~/f")
	eventually(t, "the idle machine has retired", func() bool { return f.result("exec", "true").NewMachine })
	f.expect("installed\nidle\n", "exec", "tool; cat ~/f")
}
