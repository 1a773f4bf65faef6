package fleet

import (
	"testing"
	"time"
)

func TestARefusalCountsAgainWithinABudget(t *testing.T) {
	for _, took := range []time.Duration{time.Millisecond, 200 * time.Millisecond, time.Second} {
		var counts tally
		start := time.Now()
		var spent, firstStale time.Duration
		for now := start; now.Sub(start) < 10*time.Minute; now = now.Add(took) {
			if counts.due(now, true) {
				counts.record(0, now, now.Add(took))
				spent += took
			} else if firstStale == 0 {
				firstStale = now.Sub(start)
			}
		}
		if firstStale < 5*time.Second || spent > 70*time.Second {
			t.Errorf("with counts of %v, the first refusal without one came after %v, and counting took %v of ten minutes", took, firstStale, spent)
		}
	}
}

func TestACountIsBelievedForASecond(t *testing.T) {
	var counts tally
	now := time.Now()
	first := counts.due(now, false)
	counts.record(0, now, now)
	if soon, later := counts.due(now.Add(time.Second/2), false), counts.due(now.Add(2*time.Second), false); !first || soon || !later {
		t.Errorf("a count is due at first: %v, half a second after one: %v, two seconds after: %v", first, soon, later)
	}
}
