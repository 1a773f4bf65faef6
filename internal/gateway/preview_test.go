package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
)

// The server echoes requests, and after an upgrade the bytes that follow.
const echoServer = `
use IO::Socket::INET;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 16, ReuseAddr => 1) or die;
$| = 1; $SIG{PIPE} = "IGNORE"; print "ready\n";
while (my $c = $server->accept) {
	my $head = "";
	while (<$c>) { $head .= $_; last if $_ eq "\r\n" }
	if ($head =~ /^Upgrade: websocket/mi) {
		print $c "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
		print $c "echo ", scalar <$c>;
	} elsif ($head =~ m{^GET /kept}) {
		for (my $n = 1; $n <= 3; $n++) {
			print $c "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n", $n == 3 ? "Connection: close\r\n" : "", "\r\n$n";
			while ($n < 3 and defined(my $line = <$c>)) { last if $line eq "\r\n" }
		}
	} elsif ($head) {
		read $c, my $body, $head =~ /^Content-Length: (\d+)/mi ? $1 : 0;
		print $c "HTTP/1.0 200 OK\r\nLocation: http://localhost:8000/next\r\nSet-Cookie: app=1; Domain=localhost; Path=/\r\nSet-Cookie: berth_preview=x\r\n\r\n$head$body";
	}
}`

func TestPreviews(t *testing.T) {
	needLinux(t)
	testenv.Need(t, "/usr/bin/perl")
	operator := newUser(t)
	owner, token := operator.as(api.CreateTokenRequest{Name: "owner"})
	owner.ok("PUT ~/files/server.pl", echoServer)
	started := owner.events(owner.open("POST /v1/exec", `{"workspace": "@", "command": "perl server.pl", "detach": true}`, "Accept", "text/event-stream"), "stdout")
	defer operator.ok("POST /v1/jobs/"+decode[gateway.Started](started[0].data).Job+"/kill", "")
	preview := decode[gateway.Preview](owner.ok("POST ~/previews", `{"port": 8000}`))
	other := decode[gateway.Preview](owner.ok("POST ~/previews", `{"port": 8001}`))
	brief := decode[gateway.Preview](owner.ok("POST ~/previews", `{"port": 8000, "ttl_ms": 1}`))
	reader, _ := operator.as(api.CreateTokenRequest{Name: "reader", ReadOnly: true})
	reader.refused(403, "denied", "", "POST ~/previews", `{"port": 8000}`)

	visitor, page := operator, "GET "+preview.Origin+"/"
	visitor.token = ""
	visitor.refused(401, "unauthorized", "needs its token", page, "")
	visitor.refused(401, "unauthorized", "needs its token", page, "", "Berth-Preview-Token", other.Token)
	operator.refused(401, "unauthorized", "needs its token", page+"v1/status", "")
	time.Sleep(time.Until(brief.Expires))
	visitor.refused(401, "unauthorized", "expired", "GET "+brief.URL, "")
	visitor.refused(502, "no_listener", "8001", "GET "+other.Origin, "", "Berth-Preview-Token", other.Token)
	visitor.refused(401, "unauthorized", "", "GET /v1/status", "", "Authorization", "Bearer "+preview.Token)

	entry := visitor.want(303, "GET "+preview.URL+"&a=%20", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	visitor.has(entry.Header.Get("Location")+" "+entry.Header.Get("Set-Cookie"), preview.Origin+"/?a=%20 ", "HttpOnly")
	cookie := "berth_preview=planted; mine=1; berth_preview=" + entry.Cookies()[0].Value
	r := visitor.want(200, "POST "+preview.Origin+"/a//b?c=;", "posted", "Cookie", cookie, "Origin", preview.Origin)
	visitor.has(r.body, "POST /a//b?c=; ", "Host: localhost:8000\r", "Cookie: mine=1\r", "Origin: http://localhost:8000\r", "\r\n\r\nposted")
	visitor.has(fmt.Sprint(r.Header), "Location:["+preview.Origin+"/next]", "Set-Cookie:[app=1; Path=/]",
		"Content-Security-Policy:[frame-ancestors 'self']", "Cross-Origin-Resource-Policy:[same-origin]")
	for _, count := range []string{"1", "2", "3"} { // They count the requests of one connection, and so of one logged decision.
		visitor.has(visitor.ok(page+"kept", "", "Cookie", cookie), count)
	}
	if strings.Contains(r.body, preview.Token) || strings.Contains(r.body, owner.token) {
		t.Errorf("the server was sent a token: %s", r.body)
	}
	visitor.refused(403, "denied", "other origins", "POST "+preview.Origin, "", "Cookie", cookie, "Origin", other.Origin)

	upgraded := visitor.open(page, "", "Cookie", cookie, "Connection", "Upgrade", "Upgrade", "websocket", "Origin", preview.Origin)
	if upgraded.StatusCode != 101 {
		t.Fatalf("an upgrade gets %s", upgraded.Status)
	}
	must(io.WriteString(upgraded.Body.(io.Writer), "ping\n"))
	visitor.has(must(bufio.NewReader(upgraded.Body).ReadString('\n')), "echo ping")

	check(berth.RevokeToken(t.Context(), api.RevokeTokenRequest{ID: token.ID}))
	visitor.refused(401, "unauthorized", "revoked", page, "", "Cookie", cookie)
}
