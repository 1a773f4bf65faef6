// Package servers starts real NATS and MinIO servers, on loopback, for tests and benchmarks.
package servers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/pkg/chunks/s3"
)

// JetStream starts a server that keeps its data in dir, and connects to it. Stop, which the test's end calls too, ends both.
func JetStream(t testing.TB, dir string) (js jetstream.JetStream, stop func()) {
	t.Helper()
	embedded, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: dir, JetStreamMaxStore: 1 << 50, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	embedded.Start()
	conn, err := nats.Connect("", nats.InProcessServer(embedded), nats.NoReconnect(), nats.Timeout(time.Minute))
	stop = func() {
		conn.Close()
		embedded.Shutdown()
		embedded.WaitForShutdown()
	}
	if t.Cleanup(stop); err == nil {
		js, err = jetstream.New(conn)
	}
	if err != nil {
		t.Fatal(err)
	}
	return js, stop
}

// Ports lie below those that the kernel gives out, one of which it could take before the caller listens.
const firstPort, ports = 10_000, 20_000

var (
	portsStart = rand.N[int64](ports)
	portsTried atomic.Int64
)

// FreeAddress returns a loopback address that nothing listens on, and that it has not returned before.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", firstPort+(portsStart+portsTried.Add(1))%ports)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatal("no port is free on loopback")
	return ""
}

// MinIOCommand returns the command for a MinIO that keeps all it has in dir, and calls nobody.
func MinIOCommand(program, address, dir string) (*exec.Cmd, s3.Config) {
	config := s3.Config{Endpoint: "http://" + address, Bucket: "berth", AccessKey: "berth-test", SecretKey: "berth-test-secret"}
	minio := exec.Command(program, "server", "--quiet", "--address", address, dir+"/data")
	minio.Env = []string{
		"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "MINIO_ROOT_USER=" + config.AccessKey, "MINIO_ROOT_PASSWORD=" + config.SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
	}
	return minio, config
}

// MinIOReady reports whether a MinIO takes writes.
func MinIOReady(config s3.Config) bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(config.Endpoint + "/minio/health/cluster")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// MinIO starts the given program for the length of the test.
func MinIO(t testing.TB, program string) s3.Config {
	t.Helper()
	minio, config := MinIOCommand(program, FreeAddress(t), t.TempDir())
	if err := minio.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = minio.Process.Kill()
		_ = minio.Wait()
	})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if MinIOReady(config) {
			return config
		}
	}
	t.Fatal("MinIO did not become ready")
	return config
}
