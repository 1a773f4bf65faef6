package gateway_test

import (
	"testing"
	"time"

	"github.com/berth/berth/pkg/api"
)

func TestPublishingObeysPolicyAndTokens(t *testing.T) {
	operator := newUser(t)
	operator.ok("POST /v1/exec", `{"workspace": "@", "command": "mkdir drafts; echo text | tee a.key drafts/d report.txt; ln -s a.key key; ln -s drafts/d draft"}`)
	guest, token := operator.as(api.CreateTokenRequest{Name: "guest", TTLMS: time.Hour.Milliseconds()})
	for _, path := range []string{"a.key", "key"} {
		guest.refused(404, "ENOENT", "", "POST ~/links", `{"path": "`+path+`"}`)
	}
	for _, path := range []string{"drafts/d", "draft", "/workspace/./drafts/d"} {
		guest.refused(403, "denied", "drafts stay here", "POST ~/links", `{"path": "`+path+`"}`)
	}
	guest.refused(400, "EISDIR", "tar", "POST ~/links", `{"path": "."}`)
	guest.refused(400, "invalid_request", "seven days", "POST ~/links", `{"path": "report.txt", "ttl_ms": 999999999999}`)
	reader, _ := operator.as(api.CreateTokenRequest{Name: "reader", ReadOnly: true})
	reader.refused(403, "denied", "only read", "POST ~/links", `{"path": "report.txt"}`)

	link := decode[api.Link](guest.ok("POST ~/links", `{"path": "report.txt", "ttl_ms": 86400000}`))
	if link.Expires.After(token.Expires) {
		t.Errorf("the link lasts until %v, and its token until %v", link.Expires, token.Expires)
	}
	operator.has(operator.ok("GET /v1/audit?workspace=@&action=publish&outcome=allowed", ""), "report.txt")
	operator.ok("PUT ~/files/report.txt", "changed")
	stranger := operator
	stranger.token = ""
	stranger.has(stranger.ok("GET "+link.URL, ""), "text\n")
	guest.ok("DELETE ~/links", "")
	stranger.want(410, "GET "+link.URL, "")
}
