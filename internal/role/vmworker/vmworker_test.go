package vmworker

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestDriversBecomeWorkers(t *testing.T) {
	for args, want := range map[string]string{
		"--driver=none":                                 "w container: it is turned off",
		"--driver=qemu --qemu=/no/qemu":                 "w-vm vm: ",
		"--driver=firecracker --jailer=/no/jailer":      "w-vm vm: ",
		"--driver=qemu,firecracker":                     "two drivers of the vm backend",
		"--driver=qemu,none":                            `unknown driver "none"`,
		"--driver=":                                     `unknown driver ""`,
		"--driver=qemu --kernel=/no/kernel":             "--kernel: /no/kernel has no boot/vmlinuz",
		"--driver=namespaces,qemu --host-dirs=relative": "; w-vm vm",
	} {
		var settings Settings
		flags, state := pflag.NewFlagSet("", pflag.ContinueOnError), t.TempDir()
		settings.Flags(flags)
		if err := flags.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		configs, err := settings.Configs(t.Context(), "w", state, slog.New(slog.DiscardHandler))
		got := fmt.Sprint(err)
		for _, config := range configs {
			if got += "; " + config.ID + " " + config.Backend; config.Problem != "" {
				got += ": " + config.Problem
			}
		}
		if left, _ := os.ReadDir(state); !strings.Contains(got, want) || len(left) > 0 {
			t.Errorf("%s gave %q and left %v, want %q", args, got, left, want)
		}
	}
}
