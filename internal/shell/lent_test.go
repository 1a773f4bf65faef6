package shell_test

import (
	"errors"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/shell/shelltest"
	"github.com/berth/berth/internal/testenv"
)

func TestLookingForTheProxyMovesAJobThatCanMove(t *testing.T) {
	for script, looks := range map[string]bool{
		`echo $https_proxy`: true, `sh -c 'echo ${PIP_CERT-}'`: true, `[[ -v no_proxy ]]`: true, `printenv HTTP_PROXY`: true, `unset http_proxy`: true,
		`env -u https_proxy true`: true, `env`: true, `printenv`: true, `export -p`: true, `echo ${!http_*}`: true,
		`echo $other; printenv HOME NONE; env A=1 true`: false,
	} {
		for _, canMove := range []bool{true, false} {
			a := shelltest.Attempt(testenv.Edit(t), script)
			a.Net, a.CanEscalate = &job.Network{}, canMove
			if _, err := (shelltest.Native{}).Run(t.Context(), a); errors.As(err, new(*abandon.Declined)) != (looks && canMove) {
				t.Errorf("%s, which can move (%t), gave %v", script, canMove, err)
			}
		}
	}
}
