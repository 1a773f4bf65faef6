package wasi

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/internal/isolate/instance"
	"github.com/berth/berth/internal/tools/proc"
)

// A system answers one program's calls.
type system struct {
	proc    *proc.Proc
	endJob  func(error)
	memory  *instance.Memory
	files   map[uint64]*descriptor
	started time.Time

	charged   int64
	exhausted *abandon.LimitError
	status    int
	exited    bool
	// resume ends the utility as a call asked to, once the program has been unwound.
	resume func()
}

func (s *system) close() {
	for _, d := range s.files {
		d.close(s)
	}
	s.proc.Budget.Release(s.charged)
}

// A code is one of WASI's error numbers.
type code uint16

func (c code) Error() string { return "a WASI error" }

const (
	badDescriptor code = 8
	exists        code = 20
	fault         code = 21
	invalid       code = 28
	ioError       code = 29
	loop          code = 32
	tooManyFiles  code = 33
	nameTooLong   code = 37
	noEntry       code = 44
	notDirectory  code = 54
	notSocket     code = 57
	notSupported  code = 58
	notSeekable   code = 70
	notCapable    code = 76
)

var codes = map[string]code{
	"EACCES": 2, "EBADF": badDescriptor, "EBUSY": 10, "EDQUOT": 19, "EEXIST": exists, "EFBIG": 22, "EINTR": 27, "EINVAL": invalid,
	"EISDIR": 31, "ELOOP": loop, "ENAMETOOLONG": nameTooLong, "ENOENT": noEntry, "ENOTDIR": notDirectory, "ENOTEMPTY": 55,
	"EPERM": 63, "EPIPE": 64, "EROFS": 69, "ESPIPE": notSeekable, "EXDEV": 75,
}

// A call has its parameters spelled as instance.Types wants them.
type call struct {
	params string
	body   func(s *system, a []uint64) error
}

func answer(err error) func(*system, []uint64) error {
	return func(*system, []uint64) error { return err }
}

var calls = map[string]call{
	"args_get":                {"ii", func(s *system, a []uint64) error { return s.putList(s.proc.Args, a) }},
	"args_sizes_get":          {"ii", func(s *system, a []uint64) error { return s.putSizes(s.proc.Args, a) }},
	"environ_get":             {"ii", func(s *system, a []uint64) error { return s.putList(s.environment(), a) }},
	"environ_sizes_get":       {"ii", func(s *system, a []uint64) error { return s.putSizes(s.environment(), a) }},
	"clock_res_get":           {"ii", func(s *system, a []uint64) error { return s.put64(a[1], uint64(time.Microsecond)) }},
	"clock_time_get":          {"iIi", func(s *system, a []uint64) error { return s.put64(a[2], s.now(a[0])) }},
	"random_get":              {"ii", func(s *system, a []uint64) error { _, err := rand.Read(s.slice(a[0], a[1])); return err }},
	"poll_oneoff":             {"iiii", (*system).poll},
	"proc_exit":               {"i", (*system).exit},
	"proc_raise":              {"i", answer(notSupported)},
	"sched_yield":             {"", answer(nil)},
	"sock_accept":             {"iii", answer(notSocket)},
	"sock_recv":               {"iiiiii", answer(notSocket)},
	"sock_send":               {"iiiii", answer(notSocket)},
	"sock_shutdown":           {"ii", answer(notSocket)},
	"fd_advise":               {"iIIi", onFile(nothing)},
	"fd_datasync":             {"i", onFile(nothing)},
	"fd_sync":                 {"i", onFile(nothing)},
	"fd_fdstat_set_rights":    {"iII", answer(notSupported)},
	"fd_allocate":             {"iII", onFile((*system).allocate)},
	"fd_close":                {"i", onFile((*system).closeFile)},
	"fd_fdstat_get":           {"ii", onFile((*system).getFlags)},
	"fd_fdstat_set_flags":     {"ii", onFile((*system).setFlags)},
	"fd_filestat_get":         {"ii", onFile((*system).statFile)},
	"fd_filestat_set_size":    {"iI", onFile((*system).truncate)},
	"fd_filestat_set_times":   {"iIIi", onFile((*system).setFileTimes)},
	"fd_pread":                {"iiiIi", onFile((*system).readAt)},
	"fd_pwrite":               {"iiiIi", onFile((*system).writeAt)},
	"fd_read":                 {"iiii", onFile((*system).read)},
	"fd_write":                {"iiii", onFile((*system).write)},
	"fd_prestat_get":          {"ii", onFile((*system).describePreopen)},
	"fd_prestat_dir_name":     {"iii", onFile((*system).namePreopen)},
	"fd_readdir":              {"iiiIi", onFile((*system).readDir)},
	"fd_renumber":             {"ii", onFile((*system).renumber)},
	"fd_seek":                 {"iIii", onFile((*system).seek)},
	"fd_tell":                 {"ii", onFile((*system).tell)},
	"path_create_directory":   {"iii", (*system).mkdir},
	"path_filestat_get":       {"iiiii", (*system).stat},
	"path_filestat_set_times": {"iiiiIIi", (*system).setPathTimes},
	"path_link":               {"iiiiiii", answer(notSupported)},
	"path_open":               {"iiiiiIIii", (*system).open},
	"path_readlink":           {"iiiiii", (*system).readlink},
	"path_remove_directory":   {"iii", (*system).rmdir},
	"path_rename":             {"iiiiii", (*system).rename},
	"path_symlink":            {"iiiii", (*system).symlink},
	"path_unlink_file":        {"iii", (*system).unlink},
}

// dispatch makes a call, and leaves its error number on the stack.
func (s *system) dispatch(c call, stack []uint64) {
	for i, letter := range c.params {
		if letter == 'i' {
			stack[i] = uint64(uint32(stack[i]))
		}
	}
	var err error
	ended := true
	resume := s.proc.Contain(func() {
		s.proc.Check()
		err = s.guarded(c, stack)
		ended = false
	})
	if ended {
		s.resume = resume
	}
	if ended || s.exited {
		panic(errUnwound)
	}
	number, ok := errors.AsType[code](err)
	if !ok && err != nil {
		if number, ok = codes[errno.Name(err)]; !ok {
			number = ioError
		}
	}
	stack[0] = uint64(number)
}

// guarded lets a call fail by panicking with a code, as it does at any bad pointer or descriptor.
func (s *system) guarded(c call, a []uint64) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case code:
			err = cause
		default:
			panic(cause)
		}
	}()
	return c.body(s, a)
}

func (s *system) slice(pointer, length uint64) []byte {
	if pointer+length > uint64(len(s.memory.Bytes)) {
		panic(fault)
	}
	return s.memory.Bytes[pointer : pointer+length]
}

var order = binary.LittleEndian

func (s *system) put32(pointer uint64, n int) error {
	order.PutUint32(s.slice(pointer, 4), uint32(n))
	return nil
}

func (s *system) put64(pointer, n uint64) error {
	order.PutUint64(s.slice(pointer, 8), n)
	return nil
}

// environment has a PWD that is true, since some programs take their working directory from it.
func (s *system) environment() []string {
	env := slices.DeleteFunc(slices.Clone(s.proc.Env), func(variable string) bool { return strings.HasPrefix(variable, "PWD=") })
	return append(env, "PWD="+s.proc.FS.Cwd())
}

func (s *system) putSizes(list []string, a []uint64) error {
	size := 0
	for _, text := range list {
		size += len(text) + 1
	}
	return errors.Join(s.put32(a[0], len(list)), s.put32(a[1], size))
}

func (s *system) putList(list []string, a []uint64) error {
	pointers, at := s.slice(a[0], 4*uint64(len(list))), a[1]
	for i, text := range list {
		order.PutUint32(pointers[4*i:], uint32(at))
		at += uint64(copy(s.slice(at, uint64(len(text)+1)), text+"\x00"))
	}
	return nil
}

func (s *system) exit(a []uint64) error {
	s.status, s.exited = int(a[0]&0xff), true
	return nil
}

// now reads a clock. All but the real one start with the program, and never at zero, which Go takes for a fault.
func (s *system) now(clock uint64) uint64 {
	const realTime, lastClock = 0, 3
	if clock > lastClock {
		panic(invalid)
	} else if clock == realTime {
		return uint64(time.Now().UnixNano())
	}
	return uint64(time.Second + time.Since(s.started))
}

// poll finds every descriptor ready, since reading and writing block. Given only clocks, it sleeps until the first.
func (s *system) poll(a []uint64) error {
	const subscriptionSize, eventSize, kindClock, absolute, maxSubscriptions = 48, 32, 0, 1, 4096
	if a[2] == 0 || a[2] > maxSubscriptions {
		return invalid
	}
	subscriptions, events := slices.Clone(s.slice(a[0], a[2]*subscriptionSize)), s.slice(a[1], a[2]*eventSize)
	var waits []uint64
	for subscription := range slices.Chunk(subscriptions, subscriptionSize) {
		wait := uint64(0)
		if subscription[8] == kindClock {
			now := s.now(uint64(order.Uint32(subscription[16:])))
			if wait = order.Uint64(subscription[24:]); subscription[40]&absolute != 0 {
				wait -= min(wait, now)
			}
		}
		waits = append(waits, wait)
	}
	shortest, count := slices.Min(waits), 0
	if shortest > 0 {
		select {
		case <-time.After(time.Duration(min(shortest, math.MaxInt64))):
		case <-s.proc.Ctx.Done():
			s.proc.Check()
		}
	}
	for i, wait := range waits {
		if wait > shortest {
			continue
		}
		subscription, event := subscriptions[i*subscriptionSize:], events[count*eventSize:][:eventSize]
		clear(event)
		copy(event, subscription[:8])
		if event[10] = subscription[8]; event[10] != kindClock && s.files[uint64(order.Uint32(subscription[16:]))] == nil {
			order.PutUint16(event[8:], uint16(badDescriptor))
		}
		count++
	}
	return s.put32(a[3], count)
}
