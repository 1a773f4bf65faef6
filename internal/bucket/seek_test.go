package bucket_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/testenv/servers"
)

func TestMessagesBeforeGivesEachOnceNewestFirst(t *testing.T) {
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	js, _ := servers.JetStream(t, t.TempDir())
	stream, err := bucket.OpenStream(t.Context(), js, jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}, Storage: jetstream.MemoryStorage})
	check(nil, err)

	// The subjects come in runs, so that a span which has grown over a gap meets a crowd.
	random, sequences, last := rand.New(rand.NewPCG(1, 2)), map[string][]uint64{"s.none": nil}, uint64(0)
	for run := range 12 {
		subject := []string{"s.a", "s.b", "s.rare"}[run%3]
		for range []int{400, 1 + random.IntN(300), 1}[run%3] {
			check(js.Publish(t.Context(), subject, nil))
			last++
			sequences[subject] = append(sequences[subject], last)
		}
	}
	for subject, all := range sequences {
		for _, end := range []uint64{0, 1, 2, 777, last, last + 99} {
			var got []uint64
			for message, err := range bucket.MessagesBefore(t.Context(), js, stream, subject, end) {
				check(nil, err)
				got = slices.Insert(got, 0, message.Sequence)
			}
			if want := slices.DeleteFunc(slices.Clone(all), func(sequence uint64) bool { return end != 0 && sequence >= end }); !slices.Equal(got, want) {
				t.Errorf("%s before %d: got %d messages, want %d", subject, end, len(got), len(want))
			}
		}
	}
}
