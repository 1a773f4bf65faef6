package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

const (
	maxCallers = 2048
	callerIdle = 2 * time.Minute
	// Tokens that are made up cost a connection each, so only this many are tried at once.
	maxConnecting      = 32
	maxCredentialBytes = 512
)

// A Credential is a token, or the password of a fleet's operator.
type Credential struct {
	Token    string `json:"token,omitempty"`
	Password string `json:"password,omitempty"`
}

// A Connector connects to NATS with a credential, and with no other.
type Connector func(Credential) (*nats.Conn, error)

var errUnauthorized = refuse(api.CodeUnauthorized, "the token is unknown, revoked or expired")

func credentialOf(r *http.Request) (Credential, error) {
	header := r.Header.Get("Authorization")
	scheme, token, _ := strings.Cut(header, " ")
	if len(header) > maxCredentialBytes {
		return Credential{}, errUnauthorized
	} else if token = strings.TrimSpace(token); strings.EqualFold(scheme, "Bearer") && token != "" {
		return Credential{Token: token}, nil
	} else if user, password, _ := r.BasicAuth(); user == operatorUser && password != "" {
		return Credential{Password: password}, nil
	}
	return Credential{}, refuse(api.CodeUnauthorized, `a token is needed: send the header "Authorization: Bearer $BERTH_TOKEN", with one from berth env or berth token create`)
}

// callers keeps a connection for each credential in recent use. It never decides who may do what:
// the coordinator checks the token again on every request.
type callers struct {
	connect    Connector
	limit      int
	idle       time.Duration
	connecting chan struct{}

	mu     sync.Mutex
	known  map[[sha256.Size]byte]*caller
	closed bool
}

type caller struct {
	all *callers
	key [sha256.Size]byte
	// Once ready is closed, there is either a connection or an error.
	ready  chan struct{}
	conn   *nats.Conn
	client *client.Client
	err    error

	// The lock of all guards the rest.
	users  int
	used   time.Time
	expiry *time.Timer
	// previews holds the transports of those that the caller made.
	previews *lru.Cache[string, *http.Transport]
}

func newCallers(connect Connector, limit int, idle time.Duration) *callers {
	return &callers{connect: connect, limit: limit, idle: idle, connecting: make(chan struct{}, maxConnecting), known: map[[sha256.Size]byte]*caller{}}
}

// acquire returns the credential's caller, to be released.
func (all *callers) acquire(ctx context.Context, credential Credential) (*caller, error) {
	c, isNew, err := all.find(sha256.Sum256([]byte(credential.Token + "\n" + credential.Password)))
	if err != nil {
		return nil, err
	} else if isNew {
		c.open(credential)
	}
	select {
	case <-c.ready:
		err = c.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		c.release()
		return nil, err
	}
	return c, nil
}

func (all *callers) find(key [sha256.Size]byte) (c *caller, isNew bool, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if c = all.known[key]; c != nil && c.conn != nil && !c.conn.IsConnected() {
		c.forget()
		c = nil
	}
	if isNew = c == nil; isNew {
		if all.closed {
			return nil, false, refuse(api.CodeUnavailable, "the gateway is stopping")
		} else if len(all.known) >= all.limit && !all.evict() {
			return nil, false, refuse(api.CodeBusy, "the gateway is at its limit of %d tokens in use at once: try again shortly", all.limit)
		}
		c = &caller{all: all, key: key, ready: make(chan struct{}), previews: lru.New[string, *http.Transport](maxPreviewsPerCaller)}
		all.known[key] = c
	}
	c.users++
	return c, isNew, nil
}

// evict forgets the caller that has been idle for longest, if any is idle.
func (all *callers) evict() bool {
	var oldest *caller
	for _, c := range all.known {
		if c.users == 0 && (oldest == nil || c.used.Before(oldest.used)) {
			oldest = c
		}
	}
	if oldest != nil {
		oldest.forget()
	}
	return oldest != nil
}

func (all *callers) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.closed = true
	for _, c := range all.known {
		c.forget()
	}
}

func (c *caller) open(credential Credential) {
	defer close(c.ready)
	c.all.connecting <- struct{}{}
	conn, err := c.all.connect(credential)
	<-c.all.connecting
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if err == nil {
		c.conn, c.client = conn, client.New(conn)
		return
	}
	if c.forget(); rejected(err) {
		c.err = errUnauthorized
	} else if _, ours := errors.AsType[*api.Error](err); ours {
		c.err = err
	} else {
		c.err = refuse(api.CodeUnavailable, "the gateway cannot reach NATS: %v", err)
	}
}

func rejected(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) || errors.Is(err, nats.ErrAuthRevoked)
}

// forget takes the caller out of the cache, whose lock is held. Its last user closes the connection.
func (c *caller) forget() {
	if c.all.known[c.key] == c {
		delete(c.all.known, c.key)
	}
	if c.users == 0 && c.conn != nil {
		c.expiry.Stop()
		go c.conn.Close() // It may wait for the server.
	}
}

func (c *caller) release() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if c.users, c.used = c.users-1, time.Now(); c.users > 0 || c.conn == nil {
		return
	}
	if c.expiry == nil {
		c.expiry = time.AfterFunc(c.all.idle, c.expire)
	}
	if c.expiry.Reset(c.all.idle); c.all.known[c.key] != c {
		c.forget()
	}
}

func (c *caller) expire() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if c.users == 0 {
		c.forget()
	}
}

// explain gives the true reason for a connection that the server closed because its token expired or was revoked.
// Only another attempt tells that from a fault.
func (c *caller) explain(ctx context.Context, credential Credential, err error) error {
	if refusalOf(err).Error.Code != api.CodeUnavailable || c.conn.IsConnected() {
		return err
	}
	again, refusal := c.all.acquire(ctx, credential)
	if refusal == nil {
		again.release()
	} else if errors.Is(refusal, errUnauthorized) {
		return refusal
	}
	return err
}
