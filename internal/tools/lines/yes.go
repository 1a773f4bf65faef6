package lines

import (
	"bytes"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

// Yes is yes.
func Yes(t *textutil.Tool) {
	words := t.Flags().Parse(t.Args[1:])
	if len(words) == 0 {
		words = []string{"y"}
	}
	line := []byte(strings.Join(words, " ") + "\n")
	block := bytes.Repeat(line, max(1, 8192/len(line)))
	for {
		t.Out.Direct(block)
	}
}
