package tools_test

import (
	"testing"

	"github.com/berth/berth/internal/tools"
	"github.com/berth/berth/internal/tools/tooltest"
)

func TestWrappersDeclineWhenTheirProgramIsReplaced(t *testing.T) {
	utilities := tooltest.Tools{}
	for _, name := range []string{"egrep", "gunzip", "tar", "zcat"} {
		utilities[name] = tools.Lookup(name)
	}
	h := tooltest.New(t, utilities, tooltest.Fixture{Files: map[string]string{"bin/grep": "", "bin/gzip": "", "other/": "", "a": "a\n"}})
	const commands = "egrep a a\nzcat a\ngunzip a\ntar czf a.tgz a"
	for _, path := range []string{"/workspace/bin:/usr/bin", "/usr/local/bin:bin/:/bin", "other"} {
		h.Each(t, tooltest.Case{Env: []string{"PATH=" + path}, Expect: tooltest.Declined}, commands)
	}
	h.Each(t, tooltest.Case{Env: []string{"PATH=/workspace/other::/usr/bin:bin"}}, commands)
}
