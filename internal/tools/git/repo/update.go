package repo

import (
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/git/dates"
	"github.com/berth/berth/internal/tools/git/object"
)

// UpdateRef points a reference that is not symbolic at id. The reflogs get the message.
func (r *Repo) UpdateRef(name string, id object.ID, message string) {
	r.DeclineHooks("reference-transaction")
	before, _ := r.Lstat(r.Path(name))
	old, exists := r.Ref(name)
	r.DeclineIf(old.Target != "" || !ValidRefName(name), "on a symbolic or malformed reference")
	if !exists {
		r.makeRoom(name)
		before, _ = r.Lstat(r.Path(name))
	}
	if old.ID != id {
		r.replace(name, []byte(id.String()+"\n"), r.stillIs(before, name))
		r.AppendLog(name, old.ID, id, message)
	}
	if name != "HEAD" && r.Head().Target == name {
		r.AppendLog("HEAD", old.ID, id, message)
	}
}

// CreateRef makes a reference without touching any log.
func (r *Repo) CreateRef(name string, id object.ID) {
	r.DeclineHooks("reference-transaction")
	r.makeRoom(name)
	r.replace(name, []byte(id.String()+"\n"), nil)
}

// PackRefs gives a new repository its references, without logs.
func (r *Repo) PackRefs(refs []Ref) {
	r.DeclineHooks("reference-transaction")
	text := []byte("# pack-refs with: peeled fully-peeled sorted \n")
	names := map[string]bool{}
	for _, ref := range slices.SortedFunc(slices.Values(refs), func(a, b Ref) int { return strings.Compare(a.Name, b.Name) }) {
		for dir := ref.Name; dir != "."; dir = path.Dir(dir) {
			r.DeclineIf(names[dir], "with a reference in the way of another")
		}
		text, names[ref.Name] = append(text, ref.ID.String()+" "+ref.Name+"\n"...), true
		if peeled, _ := r.Peel(ref.ID); peeled != ref.ID {
			text = append(text, "^"+peeled.String()+"\n"...)
		}
	}
	r.replace("packed-refs", text, nil)
	r.packed = nil
}

// CreateSymbolicRef makes a reference to another, which exists.
func (r *Repo) CreateSymbolicRef(name, target, message string) {
	r.makeRoom(name)
	r.replace(name, []byte("ref: "+target+"\n"), nil)
	ref, _ := r.Ref(target)
	r.AppendLog(name, object.ID{}, ref.ID, message)
}

// makeRoom prepares for a new reference, where others may have left empty directories.
func (r *Repo) makeRoom(name string) {
	clash := len(r.Refs(name+"/")) > 0
	for dir := path.Dir(name); strings.Contains(dir, "/"); dir = path.Dir(dir) {
		clash = clash || r.HasRef(dir)
	}
	r.DeclineIf(clash, "with a reference in the way of another")
	for _, file := range []string{name, "logs/" + name} {
		if info, _ := r.Lstat(r.Path(file)); info.IsDir() {
			r.Must(r.FS.Rmdir(info.Path))
		}
	}
}

// UpdateHead moves the current branch, or a detached HEAD, from where head says that it is.
func (r *Repo) UpdateHead(head Ref, id object.ID, message string) {
	r.DeclineIf(r.Head() != head, "while another process moves HEAD")
	r.UpdateRef(head.FullName(), id, message)
}

// AttachHead puts HEAD on a branch, which may be unborn. An empty message is not logged.
func (r *Repo) AttachHead(branch, message string) {
	old := r.Head()
	r.replace("HEAD", []byte("ref: "+branch+"\n"), nil)
	if ref, born := r.Ref(branch); born && message != "" {
		r.AppendLog("HEAD", old.ID, ref.ID, message)
	}
}

// DetachHead points HEAD itself at a commit.
func (r *Repo) DetachHead(id object.ID, message string) {
	r.DeclineHooks("reference-transaction")
	if old := r.Head(); old.Target != "" || old.ID != id {
		r.replace("HEAD", []byte(id.String()+"\n"), nil)
		r.AppendLog("HEAD", old.ID, id, message)
	}
}

// DeleteRef removes a reference and its log.
func (r *Repo) DeleteRef(name string) {
	r.DeclineHooks("reference-transaction")
	r.DeclineIf(r.Has(name+".lock") || r.Has("packed-refs.lock"), "while a reference is locked")
	if packed := r.packedFrom(name); len(packed) > 0 && packed[0].Name == name {
		file, _ := r.RegularFile(r.Path("packed-refs"))
		before, after, _ := strings.Cut(r.ReadText(file.Path), packed[0].ID.String()+" "+name+"\n")
		if strings.HasPrefix(after, "^") {
			_, after, _ = strings.Cut(after, "\n")
		}
		r.replace("packed-refs", []byte(before+after), r.stillIs(file, "packed-refs"))
		r.packed = nil
	}
	for _, root := range []string{"", "logs/"} {
		r.Discard(root + name)
		for dir := path.Dir(name); strings.Count(dir, "/") > 1 && r.FS.Rmdir(r.Path(root+dir)) == nil; {
			dir = path.Dir(dir)
		}
	}
}

// Discard removes a file of the git directory, if it is there.
func (r *Repo) Discard(name string) { r.found(r.FS.Remove(r.Path(name))) }

// A LogEntry is one move of a reference.
type LogEntry struct {
	Old, New object.ID
	Who      object.Signature
	Message  string
}

func (e LogEntry) String() string {
	line := e.Old.String() + " " + e.New.String() + " " + e.Who.String()
	if e.Message != "" {
		line += "\t" + e.Message
	}
	return line + "\n"
}

// Log returns a reference's log, oldest first.
func (r *Repo) Log(name string) []LogEntry {
	var entries []LogEntry
	text := r.ReadText(r.Path("logs/" + name))
	r.Charge(3 * int64(len(text)))
	for line := range strings.Lines(text) {
		line, whole := strings.CutSuffix(line, "\n")
		head, message, _ := strings.Cut(line, "\t")
		from, head, _ := strings.Cut(head, " ")
		to, head, _ := strings.Cut(head, " ")
		e := LogEntry{Message: message}
		var oldOK, newOK, whoOK bool
		e.Old, oldOK = object.ParseID(from)
		e.New, newOK = object.ParseID(to)
		e.Who, whoOK = object.ParseSignature(head)
		r.DeclineIf(!whole || !oldOK || !newOK || !whoOK || e.Who.When.Unix == 0, "with a malformed reflog")
		entries = append(entries, e)
	}
	return entries
}

// WriteLog replaces a reference's log.
func (r *Repo) WriteLog(name string, entries []LogEntry) {
	var text []byte
	for _, e := range entries {
		text = append(text, e.String()...)
	}
	r.replace("logs/"+name, text, nil)
}

// AppendLog records a move, if the reference is of a kind that has a log, or has one already.
func (r *Repo) AppendLog(name string, from, to object.ID, message string) {
	file := r.Path("logs/" + name)
	if name != "HEAD" && name != StashRef && !strings.HasPrefix(name, BranchPrefix) && !strings.HasPrefix(name, RemotePrefix) && !r.Exists(file) {
		return
	}
	message = strings.Join(strings.FieldsFunc(message, func(c rune) bool { return strings.ContainsRune(object.Spaces, c) }), " ")
	r.Must(r.FS.MkdirAll(path.Dir(file), 0o777))
	log, err := r.FS.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	r.Must(err)
	defer log.Close()
	_, err = log.Write([]byte(LogEntry{from, to, r.Identity("committer"), message}.String()))
	r.Must(err)
}

// StashRef is the reference whose log is the list of stashes.
const StashRef = "refs/stash"

// Identity returns the signature of the "author" or the "committer".
func (r *Repo) Identity(role string) object.Signature {
	variable := "GIT_" + strings.ToUpper(role) + "_"
	field := func(name string) string {
		value, set := r.LookupEnv(variable + strings.ToUpper(name))
		if !set {
			if value = r.Text(role + "." + name); value == "" {
				value = r.Text("user." + name)
			}
		}
		return r.CleanIdentity(value)
	}
	who := object.Signature{Name: field("name"), Email: field("email"), When: dates.Time{Unix: r.Now.Unix()}}
	if text := r.Getenv(variable + "DATE"); text != "" {
		who.When = r.Date(text)
	}
	return who
}

// CleanIdentity drops from a name or an address the punctuation that git drops.
func (r *Repo) CleanIdentity(text string) string {
	text = strings.TrimFunc(text, func(c rune) bool { return c <= ' ' || strings.ContainsRune(`.,:;<>"\'`, c) })
	r.DeclineIf(text == "" || strings.ContainsAny(text, "<>\n\t\x00") || !IsUTF8(text), "with an unusual name or address")
	return text
}

// Date reads a date with a time of day.
func (r *Repo) Date(text string) dates.Time {
	when, ok := dates.Parse(text)
	if !ok {
		r.Decline("with the date %q", text)
	}
	return when
}

// IsUTF8 reports whether git would put text in a commit as it is.
func IsUTF8(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool {
		return c == 0 || c&0xfffe == 0xfffe || 0xfdd0 <= c && c <= 0xfdef
	})
}
