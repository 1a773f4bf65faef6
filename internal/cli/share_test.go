package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func TestTheGatewayGetsTheIdentityThatNATSWould(t *testing.T) {
	config := t.TempDir()
	contexts := filepath.Join(config, "nats", "context")
	if err := os.MkdirAll(contexts, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"token": `{"token": "reviewer"}`, "password": `{"user": "a", "password": "b"}`, "url": `{"url": "nats://inline@127.0.0.1:1"}`, "bare": `{}`,
	} {
		if err := os.WriteFile(filepath.Join(contexts, name+".json"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, value := range map[string]string{
		"XDG_CONFIG_HOME": config, "NATS_URL": "nats://127.0.0.1:1", "BERTH_HTTP": "http://127.0.0.1:1", "BERTH_TOKEN": "http",
		"NATS_USER": "", "NATS_PASSWORD": "", "NATS_CREDS": "", "NATS_NKEY": "",
	} {
		t.Setenv(name, value)
	}
	for _, c := range []struct{ flag, variable, token, want string }{
		{"", "", "operator", "Bearer operator"},
		{"", "", "", "Bearer http"},
		{"", "token", "", "Bearer reviewer"},
		{"", "bare", "", "refused"},
		{"token", "", "operator", "Bearer reviewer"},
		{"password", "", "operator", "Basic YTpi"},
		{"url", "", "operator", "Bearer inline"},
		{"bare", "", "operator", "refused"},
		{"missing", "", "operator", "refused"},
	} {
		t.Setenv("NATS_CONTEXT", c.variable)
		t.Setenv("NATS_TOKEN", c.token)
		a, got := &app{ctx: t.Context(), natsContext: c.flag}, "refused"
		request, err := a.gatewayRequest(http.MethodPost, "/v1/logins", nil)
		if err == nil {
			got = request.Header.Get("Authorization")
		}
		if got != c.want {
			t.Errorf("%+v: got %q (%v)", c, got, err)
		}
	}
}
