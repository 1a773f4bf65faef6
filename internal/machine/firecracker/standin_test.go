//go:build linux && amd64

package firecracker

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/go-openapi/loads"
	"github.com/go-openapi/spec"
	"github.com/go-openapi/strfmt"
	"github.com/go-openapi/validate"

	"github.com/berth/berth/internal/machine/qemu"
)

// A standIn takes the place of the jailer and of Firecracker. It checks each request against
// Firecracker's API description, and then has QEMU boot what it was told of, with a virtio port
// for the vsock. It is no proof that the real ones would.
type standIn struct {
	// API is the description's path, and Refuse a request's path that is to fail.
	API, QEMU, Refuse string

	paths  map[string]spec.PathItem
	bodies map[string]map[string]any
}

// actAsJailer reads its settings from the file that it is given as Firecracker.
func actAsJailer(args []string) error {
	flags := flag.NewFlagSet("jailer", flag.ExitOnError)
	id, program, base := flags.String("id", "", ""), flags.String("exec-file", "", ""), flags.String("chroot-base-dir", "", "")
	uid, gid := flags.Int("uid", 0, ""), flags.Int("gid", 0, "")
	_ = flags.Parse(args)
	if !regexp.MustCompile(`^[a-zA-Z0-9-]{1,64}$`).MatchString(*id) || *uid == 0 || *gid == 0 {
		return fmt.Errorf("bad arguments: %q", args)
	}
	inner := flag.NewFlagSet("firecracker", flag.ExitOnError) // It knows of no way to turn seccomp off.
	socket, _ := inner.String("api-sock", "", ""), inner.String("level", "", "")
	_ = inner.Parse(flags.Args())

	s := &standIn{}
	settings, err := os.ReadFile(*program)
	if err := cmp.Or(err, json.Unmarshal(settings, s), s.load()); err != nil {
		return err
	}
	// Like the jailer, it can then reach only what is in the jail, and has lost the signal for its parent's death.
	root := filepath.Join(*base, filepath.Base(*program), *id, "root")
	if err := errors.Join(os.Chown(root, *uid, *gid), os.Chdir(root), syscall.Setgroups(nil), syscall.Setgid(*gid), syscall.Setuid(*uid)); err != nil {
		return err
	}
	listener, err := net.Listen("unix", "."+*socket)
	if err != nil {
		return err
	}
	return http.Serve(listener, s)
}

func (s *standIn) load() error {
	description, err := loads.Spec(s.API)
	if err == nil {
		description, err = description.Expanded()
	}
	if err == nil {
		s.paths, s.bodies = description.Spec().Paths.Paths, map[string]map[string]any{}
	}
	return err
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = s.accept(r.Method, r.URL.Path, body)
	}
	if err == nil && r.URL.Path == "/actions" {
		err = s.boot()
	}
	if err != nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(map[string]string{"fault_message": err.Error()})
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// accept keeps a request that the description allows, and that a guest of ours may need.
func (s *standIn) accept(method, path string, text []byte) error {
	var body map[string]any
	if err := json.Unmarshal(text, &body); err != nil {
		return err
	}
	template := path
	if id, ok := strings.CutPrefix(path, "/drives/"); ok && body["drive_id"] == id {
		template = "/drives/{drive_id}"
	}
	operation := s.paths[template].Put
	if method != http.MethodPut || operation == nil || path == s.Refuse || strings.HasPrefix(path, "/mmds") || s.bodies["/actions"] != nil {
		return fmt.Errorf("%s %s is refused", method, path)
	}
	for _, parameter := range operation.Parameters {
		if parameter.In != "body" {
			continue
		}
		for name := range body {
			if _, known := parameter.Schema.Properties[name]; !known {
				return fmt.Errorf("unknown field %s", name)
			}
		}
		if err := validate.AgainstSchema(parameter.Schema, body, strfmt.Default); err != nil {
			return err
		}
	}
	s.bodies[template] = body
	return nil
}

func (s *standIn) boot() error {
	field := func(path, name string) string { return fmt.Sprint(s.bodies[path][name]) }
	commandLine := field("/boot-source", "boot_args")
	port := regexp.MustCompile(`=vsock:(\d+)$`).FindStringSubmatch(commandLine)
	if port == nil || field("/actions", "action_type") != "InstanceStart" || field("/drives/{drive_id}", "is_root_device") != "false" {
		return fmt.Errorf("no guest of ours boots from %v", s.bodies)
	}
	machineArgs, kernelArgs := qemu.Arguments(qemu.Emulated)
	commandLine = strings.NewReplacer(port[0], "=serial:vsock", "reboot=k", kernelArgs).Replace(commandLine)
	cmd := exec.Command(s.QEMU, slices.Concat(machineArgs, []string{
		"-smp", field("/machine-config", "vcpu_count"), "-m", field("/machine-config", "mem_size_mib"), "-append", commandLine,
		"-kernel", "." + field("/boot-source", "kernel_image_path"), "-initrd", "." + field("/boot-source", "initrd_path"),
		"-drive", "id=disk,if=none,format=raw,cache=unsafe,file=." + field("/drives/{drive_id}", "path_on_host"), "-device", "virtio-blk-device,drive=disk",
		"-chardev", "socket,id=vsock,path=." + field("/vsock", "uds_path") + "_" + port[1],
		"-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=vsock,name=vsock",
	})...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { log.Fatal("the guest has ended: ", cmd.Wait()) }()
	return nil
}
