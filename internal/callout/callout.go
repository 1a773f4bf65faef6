// Package callout answers a NATS cluster's auth callout: it lets each token into its tenant's account.
package callout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/tenancy"
)

// The callout is in NATS's system account, where workers, which run hostile code, never see a token, and connections can be closed.
const (
	Account = "SYS"
	User    = "auth"
	subject = "$SYS.REQ.USER.AUTH"
)

// Password returns User's, which follows from the key, so that a coordinator needs only the one secret.
func Password(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte("password "+key))) }

// ErrWrongKey says that the servers were set up for another key.
var ErrWrongKey = errors.New("BERTH_AUTH_KEY is not the key that berth nats-config wrote")

// CheckKey refuses a key that is set, and that Start never could use.
func CheckKey(key string) error {
	if _, err := nkeys.FromSeed([]byte(key)); key != "" && err != nil {
		return ErrWrongKey
	}
	return nil
}

type service struct {
	issuer  nkeys.KeyPair
	tenants *tenancy.Registry
}

// Start connects to the servers of the fleet's own connection, as User, and answers until stop is called.
// The key is the seed of the issuer that their configuration names.
func Start(fleet nats.Options, key string, tenants *tenancy.Registry, log *slog.Logger) (stop func(), err error) {
	s := service{tenants: tenants}
	if s.issuer, err = nkeys.FromSeed([]byte(key)); err != nil {
		return nil, ErrWrongKey
	}
	options := fleet
	options.User, options.Password, options.UserInfo, options.Name = User, Password(key), nil, fleet.Name+" auth"
	options.Token, options.Nkey, options.SignatureCB, options.UserJWT, options.RetryOnFailedConnect = "", "", nil, nil, false
	conn, err := options.Connect()
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, ErrWrongKey
	} else if err != nil {
		return nil, fmt.Errorf("connect for the auth callout: %w", err)
	}
	tenants.Disconnect = func(user string) error { return disconnect(conn, user) }
	var answers errgroup.Group
	answers.SetLimit(64)
	if _, err = conn.QueueSubscribe(subject, "coordinators", func(request *nats.Msg) {
		answers.Go(func() error {
			if response, err := s.answer(request.Data); err != nil {
				log.Warn("the auth callout failed", "error", err)
			} else {
				_ = request.Respond([]byte(response)) // The server refuses a client that it hears nothing about.
			}
			return nil
		})
	}); err == nil {
		err = conn.Flush()
	}
	if err != nil {
		conn.Close()
	}
	return conn.Close, err
}

// answer refuses only a token that is known to be bad. A client that is refused twice stops reconnecting,
// so one whose token cannot be looked up just now is told nothing: it times out, and tries again.
func (s service) answer(data []byte) (string, error) {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(data))
	if err != nil {
		return "", err
	} else if request.UserNkey == "" {
		return "", errors.New("a request names no user")
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	if response.Jwt, err = s.admit(request); errors.Is(err, tenancy.ErrUnauthorized) {
		response.Error = err.Error()
	} else if err != nil {
		return "", err
	}
	return response.Encode(s.issuer)
}

func (s service) admit(request *jwt.AuthorizationRequestClaims) (string, error) {
	token, err := s.tenants.Authenticate(context.Background(), cmp.Or(request.ConnectOptions.Token, request.ConnectOptions.Username))
	if err != nil {
		return "", err
	}
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name, user.Audience = token.User(), tenancy.Account(token.Tenant)
	user.Pub.Allow, user.Sub.Allow = token.Permissions()
	if !token.Expires.IsZero() {
		user.Expires = token.Expires.Unix() + 1
	}
	return user.Encode(s.issuer)
}
