package lines

import (
	"io"
	"os"

	"github.com/berth/berth/internal/tools/textutil"
)

// Tee is tee.
func Tee(t *textutil.Tool) {
	mode := os.O_TRUNC
	flags := t.Flags()
	flags.On("-a --append", func() { mode = os.O_APPEND })
	flags.Ignore("-i --ignore-interrupts")
	outputs := []*textutil.Writer{t.Out}
	var files []io.Closer
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	for _, name := range flags.Parse(t.Args[1:]) {
		file, err := t.FS.WithEROFS().OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o666)
		if err != nil {
			t.FailOn(name, err)
			continue
		}
		files, outputs = append(files, file), append(outputs, t.NewWriter(file))
	}
	in := t.MustOpen("-")
	for block := in.Block(); block != nil; block = in.Block() {
		for _, out := range outputs {
			out.Direct(block)
		}
	}
}
