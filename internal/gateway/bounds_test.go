package gateway

import (
	"testing"

	"golang.org/x/time/rate"

	"github.com/berth/berth/pkg/api"
)

func TestZipsAreBoundedForEachTenantAndInAll(t *testing.T) {
	table, leaves := zipTable{byTenant: map[string]int{}}, []func(){}
	for _, c := range []struct {
		tenant string
		fits   bool
	}{{"a", true}, {"a", true}, {"a", false}, {"b", true}, {"c", true}, {"d", false}} {
		if leave, err := table.enter(c.tenant); (err == nil) != c.fits {
			t.Errorf("zip %d, of %s: %v", len(leaves)+1, c.tenant, err)
		} else if c.fits {
			leaves = append(leaves, leave)
		}
	}
	for _, leave := range leaves {
		leave()
	}
	if table.all != 0 || len(table.byTenant) != 0 {
		t.Errorf("%d are left: %v", table.all, table.byTenant)
	}
}

func TestADialThatWouldWaitLongIsRefused(t *testing.T) {
	dials := rate.NewLimiter(rate.Every(100*dialPatience), 1)
	if first, second := awaitTurn(t.Context(), dials), awaitTurn(t.Context(), dials); first != nil || refusalOf(second).Error.Code != api.CodeBusy {
		t.Errorf("two dials gave %v and %v", first, second)
	}
}
