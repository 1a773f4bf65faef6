package git

import (
	"bufio"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
)

// catBatch is git cat-file --batch and --batch-check. It answers each name before it reads the next.
func catBatch(r *repo.Repo, withContent bool) {
	names := bufio.NewScanner(r.Stdin)
	for names.Scan() {
		end, name := r.Scope(), names.Text()
		r.DeclineIf(name == "" || strings.ContainsAny(name, "\r\x00"), "with that name")
		if id, ok := r.Resolve(name); !ok || !r.HasObject(id) && id != object.EmptyTree {
			r.Print(name, " missing\n")
		} else {
			kind, data := r.Read(id)
			if r.Printf("%s %s %d\n", id, kind, len(data)); withContent {
				r.Write(data)
				r.Print("\n")
			}
		}
		r.Flush()
		end()
	}
	r.Must(names.Err())
}
