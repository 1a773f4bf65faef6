package standalone

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"time"
)

// A Home is the folder of one all-in-one server.
type Home string

// The files of a Home, besides the data.
const (
	// The server locks one byte of this file for as long as it lives, and another while it is ready. That takes no room on a full disk.
	serverLock = "server.lock"
	// A command holds this one while it starts the server.
	startLock   = "start.lock"
	addressFile = "server.json"
	keyFile     = "secret.key"
	logFile     = "server.log"
)

// The bytes of serverLock.
const (
	alive = iota
	ready
)

func setLock(file *os.File, at int64, kind int16) error {
	return syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: kind, Start: at, Len: 1})
}

// DefaultHome returns BERTH_HOME, or Berth's XDG data folder.
func DefaultHome() (Home, error) {
	dir := os.Getenv("BERTH_HOME")
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_DATA_HOME") == "" {
			return "", errors.New("set BERTH_HOME to the folder where Berth should keep its data")
		}
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(user, ".local", "share")), "berth")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

func (h Home) path(name string) string { return filepath.Join(string(h), name) }

// LogPath returns the file that a server in the background logs to.
func (h Home) LogPath() string { return h.path(logFile) }

// An Address says how to reach a server. It is kept after the server stops, so that the next one can keep its token and ports.
type Address struct {
	PID      int    `json:"-"`
	NATSPort int    `json:"nats_port"`
	HTTPPort int    `json:"http_port"`
	Token    string `json:"token"`
	Policy   string `json:"policy"`
	// Settings are for Settings.Unheeded.
	Settings map[string]string `json:"settings,omitempty"`
}

// NATSURL returns the server's NATS URL.
func (a Address) NATSURL() string { return fmt.Sprintf("nats://127.0.0.1:%d", a.NATSPort) }

// HTTPURL returns the server's HTTP URL.
func (a Address) HTTPURL() string { return fmt.Sprintf("http://127.0.0.1:%d", a.HTTPPort) }

// readAddress gives the zero Address for a file that is missing or damaged: a new token is all that costs.
func (h Home) readAddress() (address Address) {
	if data, err := os.ReadFile(h.path(addressFile)); err != nil || json.Unmarshal(data, &address) != nil {
		return Address{}
	}
	return address
}

// ServesAt reports whether the home's server has this NATS URL, or had it when it last ran.
func (h Home) ServesAt(url string) bool { return h.readAddress().NATSURL() == url }

func (h Home) writeAddress(address Address) error {
	data, err := json.Marshal(address)
	if err == nil {
		err = os.WriteFile(h.path(addressFile+".new"), data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(h.path(addressFile+".new"), h.path(addressFile))
}

// secretKey returns the key that encrypts secrets, and makes it durable before any is stored with it.
func (h Home) secretKey() (string, error) {
	if key, err := os.ReadFile(h.path(keyFile)); len(key) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return string(key), err
	}
	file, err := os.OpenFile(h.path(keyFile), os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if err != nil {
		return "", err
	}
	key := rand.Text() + rand.Text()
	_, err = file.WriteString(key)
	return key, errors.Join(err, file.Close())
}

// holder returns the process that holds a byte of the server's lock, or zero. A record lock, unlike flock, names its holder,
// so a stale address file can never have a stranger signalled, or told the token.
func (h Home) holder(at int64) (int, error) {
	file, err := os.Open(h.path(serverLock))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK, Start: at, Len: 1}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
		return 0, err
	} else if lock.Pid <= 0 {
		return 0, fmt.Errorf("a server in another container is using %s", h)
	}
	return int(lock.Pid), nil
}

// Running returns the address of the server, if one is ready.
func (h Home) Running() (address Address, ok bool, err error) {
	pid, err := h.holder(ready)
	if pid == 0 {
		return Address{}, false, err
	}
	address = h.readAddress()
	address.PID = pid
	return address, true, nil
}

// Serve runs the home's server in this process, until the context ends or, unless idleExit is zero, it is idle.
func (h Home) Serve(ctx context.Context, settings *Settings, idleExit time.Duration, log *slog.Logger) error {
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path(serverLock), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := setLock(file, alive, syscall.F_WRLCK); err != nil {
		return fmt.Errorf("a server is already running in %s", h)
	}
	address := h.readAddress()
	address.Token = cmp.Or(address.Token, rand.Text())
	server, err := Start(ctx, string(h), settings, address, log)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(server.Address, h.readAddress()) {
		err = h.writeAddress(server.Address)
	}
	if err == nil {
		err = setLock(file, ready, syscall.F_WRLCK)
	}
	if err == nil {
		log.Info("serving", "nats", server.Address.NATSURL(), "http", server.Address.HTTPURL())
		server.Wait(ctx, idleExit)
		err = setLock(file, ready, syscall.F_UNLCK)
	}
	return errors.Join(err, server.Close())
}
