package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
)

var linuxSuites = []suite{
	{"disk", diskCommands}, {"npm", npmInstall}, {"minio", minioCommit}, {"switch", machineStarts}, {"guest", guestMemory},
}

// A diskCase is a command on files, which setup makes. In both, $in is the directory of the fixtures.
type diskCase struct {
	name, setup, command string
	target               float64
}

const (
	createFiles = `mkdir d; for i in {1..1000}; do echo $i$RANDOM$RANDOM >d/$i; done`
	createTree  = `mkdir -p t/{0..9}/{0..9}; for f in t/{0..9}/{0..9}/{0..9}; do echo $f$RANDOM >$f; done`
	writeLarge  = `dd if=$in/random of=large bs=1M status=none`
)

var diskCases = []diskCase{
	{"Create 1,000 files", "", createFiles, 1.5},
	{"Stat 1,000 files", createFiles, `stat -c %s d/* >/dev/null`, 1.5},
	{"Remove 1,000 files", createFiles, `rm d/*`, 1.5},
	{"Make a tree of 1,000 files, and find them", "", createTree + `; find t -type f | wc -l`, 1.5},
	{"git init and commit of 100 files", "", `for i in {1..100}; do echo $i$RANDOM >$i; done
		git init -qb main; git add .; git -c user.name=a -c user.email=a@berth.invalid commit -qm first`, 1.5},
	{"Write 64 MiB", "", writeLarge, 1.5},
	{"Read 64 MiB", writeLarge, `dd if=large of=/dev/null bs=1M status=none`, 1.5},
	{"Copy 64 MiB", writeLarge, `cp large copy`, 1.5},
	{"Untar 10,000 files", "", `tar xf $in/files.tar --no-same-owner`, 2},
}

// A diskRace runs scripts in a container's workspace and in a local directory on the same disk.
type diskRace struct {
	*bench
	fixtures, local string
}

func newDiskRace(b *bench) diskRace {
	r := diskRace{b, b.dir + "/fixtures", b.dir + "/local"}
	check(os.Mkdir(r.fixtures, 0o755))
	check(os.Mkdir(r.local, 0o755))
	b.restart("BERTH_HOST_DIRS=" + r.fixtures)
	return r
}

func (r diskRace) inContainer(script string) string {
	return r.exec("w", api.BackendContainer, "set -e; in="+r.fixtures+"; "+script)
}

func (r diskRace) onDisk(script string) string {
	return must(bash(r.local, "set -e; in="+r.fixtures+"; "+script))
}

// A lap is how long a command took by its own shell's clock, and how long its whole run took.
type lap struct{ alone, whole time.Duration }

// clocked prints the microseconds that a command takes, on a last line.
func clocked(command string) string {
	return "began=${EPOCHREALTIME/.}; " + command + "\necho $((${EPOCHREALTIME/.} - began))"
}

func readClock(output string) (printed string, took time.Duration) {
	output = strings.TrimSpace(output)
	last := strings.LastIndexByte(output, '\n') + 1
	return output[:last], time.Duration(must(strconv.Atoi(output[last:]))) * time.Microsecond
}

// race returns the median laps. Earlier runs before the clock starts, as a job of its own, and setup in the command's job.
func (r diskRace) race(rounds int, earlier, setup, command string) (ours, baseline lap) {
	var alone, whole [2][]time.Duration
	var printed [2]string
	for round := range rounds + 1 {
		for side, run := range []func(string) string{r.inContainer, r.onDisk} {
			run("find . -mindepth 1 -delete; " + earlier)
			r.settle()
			script := setup + "\n" + clocked(command) + []string{"", "; sync -f ."}[side]
			var took lap
			took.whole = timed(func() { printed[side], took.alone = readClock(run(script)) })
			if round > 0 {
				alone[side], whole[side] = append(alone[side], took.alone), append(whole[side], took.whole)
			}
		}
		if printed[0] != printed[1] {
			panic(fmt.Errorf("%q printed %q in the container and %q outside", command, printed[0], printed[1]))
		}
	}
	return lap{median(alone[0]), median(whole[0])}, lap{median(alone[1]), median(whole[1])}
}

// settle waits until neither side pays for the other: a machine clears up after a job has ended.
func (r diskRace) settle() {
	r.awaitQuiet()
	run(r.dir, "sync", "-f", ".")
}

func diskCommands(b *bench) {
	const rounds = 9
	r := newDiskRace(b)
	r.onDisk(`head -c 64M /dev/urandom >$in/random
		for d in {1..100}; do mkdir $d; head -c 200K /dev/urandom | split -b 2K - $d/; done; tar cf $in/files.tar *`)
	for _, c := range diskCases {
		ours, baseline := r.race(rounds, "", c.setup, c.command)
		reportRatio(c.name+": the command alone, against the disk", ours.alone, baseline.alone, c.target)
		if c.setup == "" {
			reportRatio("… with the commit, against the disk with a sync", ours.whole, baseline.whole, 3)
			continue
		}
		ours, baseline = r.race(rounds, c.setup, "", c.command)
		reportRatio("… when it was the job before that made them", ours.alone, baseline.alone, c.target)
	}
}

// npmInstall installs 300 packages of 100 files, from tarballs.
func npmInstall(b *bench) {
	r := newDiskRace(b)
	r.onDisk(`for p in {1..300}; do
			mkdir -p package/lib; echo "{\"name\": \"p$p\", \"version\": \"1.0.0\"}" >package/package.json
			head -c 148500 /dev/urandom | base64 -w0 | split -b 2000 --additional-suffix=.js - package/lib/
			tar czf $in/p$p.tgz package; rm -r package
		done`)
	ours, baseline := r.race(3, "", `echo {} >package.json; cache=$(mktemp -d)`,
		`npm install --offline --no-audit --no-fund --no-update-notifier --silent --cache $cache $in/*.tgz
		rm -r $cache; find node_modules/*/ -type f | wc -l | grep -x 30000`)
	reportRatio("npm install of 30,000 files, with the commit, against the disk with a sync", ours.whole, baseline.whole, 1.3)
}
