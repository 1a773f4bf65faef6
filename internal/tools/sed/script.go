package sed

import "github.com/berth/berth/internal/tools/regex"

// A script is a parsed sed program. Blocks are flattened into jumps.
type script struct {
	commands []command
	// quiet is set by a first line of "#n".
	quiet bool
	// outputs names the files of w commands, which sed creates as it reads the script.
	outputs []string
}

type command struct {
	name     byte
	from, to *address
	negated  bool

	// text is that of a, i and c with its newline, a label, or a file's name.
	text string
	// number is the target of a jump or block, an exit status, or the width for l.
	number       int
	substitution *substitution
	mapping      map[string]string

	span span
}

// A span is how far a command's range of lines has got.
type span uint8

const (
	spanAhead span = iota
	spanOpen
	spanClosed
)

type addressKind uint8

const (
	addressLine     addressKind = iota // 7
	addressEvery                       // 7~2
	addressPlus                        // ,+2
	addressMultiple                    // ,~2
	addressLast                        // $
	addressRegex
)

type address struct {
	kind       addressKind
	line, step int64
	// re is nil for //, which stands for the last one used.
	re *regex.Regexp
}

type substitution struct {
	re          *regex.Regexp
	replacement []piece
	// highestGroup is the last group that the replacement needs.
	highestGroup  int
	nth           int64
	global, print bool
	output        string
}

// A piece of a replacement is literal text, a group, or a change of case.
type piece struct {
	text   []byte
	group  int  // noGroup for the others
	casing byte // one of ULulE
}

const noGroup = -1
