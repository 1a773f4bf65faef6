package smart

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
)

// bandData starts the packets that hold a pack. The others hold messages for the user.
const bandData = 1

// A Request asks for all that Wants lead to and Haves do not.
type Request struct {
	Wants, Haves []object.ID
	// Shallow lists the commits at which the client's history ends.
	Shallow []object.ID
	// Depth, unless it is zero, is how many commits of each history are wanted.
	Depth int
	// FollowTags also asks for the annotated tags of what is sent.
	FollowTags bool
}

// A Delivery is the answer to a Request.
type Delivery struct {
	// Pack is borrowed, and not yet checked. It may be thin.
	Pack []byte
	// Shallow says of each commit that it names whether the client's history now ends there.
	Shallow map[object.ID]bool
}

// Fetch makes a request in one round. Git would haggle over several, for a pack that may be smaller.
func (r *Remote) Fetch(request Request) Delivery {
	arguments := []string{"thin-pack", "no-progress", "ofs-delta"}
	if request.FollowTags {
		arguments = append(arguments, "include-tag")
	}
	list := func(verb string, ids []object.ID) {
		for _, id := range ids {
			arguments = append(arguments, verb+" "+id.String())
		}
	}
	r.DeclineIf((request.Depth > 0 || len(request.Shallow) > 0) && !r.can("fetch", "shallow"), "from a server without shallow clones")
	if list("shallow", request.Shallow); request.Depth > 0 {
		arguments = append(arguments, fmt.Sprint("deepen ", request.Depth))
	}
	list("want", request.Wants)
	list("have", request.Haves)
	answer, body := r.command("fetch", append(arguments, "done"))
	defer body.Close()

	delivery, section := Delivery{Shallow: map[object.ID]bool{}}, answer.line()
	if section == "shallow-info" {
		for line := range answer.lines() {
			r.DeclineIf(request.Depth == 0, "from a shallow repository")
			verb, id, _ := strings.Cut(line, " ")
			r.expect(verb == "shallow" || verb == "unshallow")
			delivery.Shallow[r.parseID(id)] = verb == "shallow"
		}
		section = answer.line()
	}
	r.expect(section == "packfile")
	delivery.Pack = r.readPack(answer)
	return delivery
}

func (r *Remote) readPack(answer *reply) (pack []byte) {
	for packet := range answer.packets() {
		r.DeclineIf(len(packet) == 0 || packet[0] != bandData, "with a message from the server")
		if size := len(pack) + len(packet); size > cap(pack) {
			r.Borrow(size + size/4 - cap(pack))
			pack = append(make([]byte, 0, size+size/4), pack...)
		}
		pack = append(pack, packet[1:]...)
	}
	return pack
}
