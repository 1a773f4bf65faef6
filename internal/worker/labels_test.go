package worker

import (
	"fmt"
	"strings"
	"testing"
)

func TestLabelsAreChecked(t *testing.T) {
	var many []string
	for i := range maxLabels + 1 {
		many = append(many, fmt.Sprintf("k%d=v", i))
	}
	for list, want := range map[string]string{
		"zone=eu-1,example.com/spot=": "map[example.com/spot: zone:eu-1]",
		"zone":                        "is not K=V",
		"=a":                          "is not K=V",
		"a=b,":                        "is not K=V",
		"a=\x1b[2J":                   "is not K=V",
		strings.Join(many, ","):       "at most 32 labels",
	} {
		labels := Labels{}
		err := labels.Set(list)
		if got := fmt.Sprint(map[string]string(labels), err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", list, got, want)
		}
	}
}
