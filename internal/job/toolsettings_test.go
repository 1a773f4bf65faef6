package job_test

import (
	"slices"
	"testing"

	"github.com/berth/berth/internal/job"
)

func TestHomeSplitsAsItWasJoined(t *testing.T) {
	for _, config := range []string{"", "[user]\n\tname = Ada\n", "odd\x00.curlrc"} {
		for _, settings := range [][]string{nil, {".netrc"}, job.HomeSettings} {
			gotConfig, gotSettings := job.SplitHome(job.JoinHome([]byte(config), settings))
			if string(gotConfig) != config || !slices.Equal(gotSettings, settings) {
				t.Errorf("%q and %q came back as %q and %q", config, settings, gotConfig, gotSettings)
			}
		}
	}
}
