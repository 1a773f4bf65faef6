package gateway

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/berth/berth/pkg/api"
)

func TestConnectionsAreSharedBoundedAndExpire(t *testing.T) {
	open, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	open.Start()
	defer open.Shutdown()
	all := newCallers(InProcess(open, func(string) bool { return true }), 2, time.Hour)
	defer all.close()
	acquire := func(token string) *caller {
		c, err := all.acquire(t.Context(), Credential{Token: token})
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	awaitClose := func(c *caller) {
		for deadline := time.Now().Add(time.Minute); !c.conn.IsClosed(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("a connection stays open")
			}
		}
	}
	a, again, b := acquire("a"), acquire("a"), acquire("b")
	if a != again || a == b {
		t.Error("connections do not go by token")
	}
	if _, err := Beside(a.conn); err == nil {
		t.Error("a gateway would serve a fleet that lets anybody in")
	}
	a.release()
	if _, err := all.acquire(t.Context(), Credential{Token: "c"}); refusalOf(err).Error.Code != api.CodeBusy {
		t.Errorf("a third token, while two are in use, gets %v", err)
	}
	again.release()
	c := acquire("c")
	awaitClose(a)

	b.conn.Close()
	if fresh := acquire("b"); fresh.conn.IsClosed() {
		t.Error("a closed connection is used again")
	}
	all.idle = time.Millisecond
	c.release()
	awaitClose(c)
}
