package mux

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"time"
)

// pair returns a session whose peer gives each stream to accept.
func pair(t *testing.T, accept func(*Stream, []byte)) *Session {
	var ends [2]*Session
	for i := range ends {
		carrier := make(chan []byte, 2*MaxStreams*(Window/frameCost+8))
		ends[i] = New(i == 0, func(frame []byte) error { carrier <- bytes.Clone(frame); return nil }, accept)
		go func() {
			for {
				select {
				case frame := <-carrier:
					if err := ends[1-i].Receive(frame); err != nil {
						t.Errorf("an honest peer was refused: %v", err)
					}
				case <-t.Context().Done():
					return
				}
			}
		}()
	}
	return ends[0]
}

func open(t *testing.T, s *Session) *Stream {
	stream, err := s.Open(t.Context(), nil)
	if err != nil {
		t.Error(err)
	}
	return stream
}

func TestMoreStreamsThanTheLimitEchoTheirBytes(t *testing.T) {
	s := pair(t, func(stream *Stream, _ []byte) {
		defer stream.Close()
		_, _ = io.Copy(stream, stream)
	})
	var all sync.WaitGroup
	for i := range 3 * MaxStreams {
		all.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			data := make([]byte, random.IntN(1<<random.IntN(21)))
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(data)
			stream := open(t, s)
			defer stream.Close()
			all.Go(func() {
				for rest := data; len(rest) > 0; {
					n, _ := stream.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(19)))])
					rest = rest[n:]
				}
				_ = stream.CloseWrite()
			})
			if got, err := io.ReadAll(stream); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%d bytes came back as %d others, and %v", len(data), len(got), err)
			}
		})
	}
	all.Wait()
}

func TestAWriterWaitsForItsReader(t *testing.T) {
	stream := open(t, pair(t, func(*Stream, []byte) {}))
	_ = stream.SetDeadline(time.Now().Add(20 * time.Millisecond))
	if n, err := stream.Write(make([]byte, 2*Window)); n > Window || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%d bytes were written to nobody, and then came %v", n, err)
	}
	if _, err := stream.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline gave %v", err)
	}
}

func TestAStreamThatWasCutDoesNotEndCleanly(t *testing.T) {
	s := pair(t, func(stream *Stream, purpose []byte) {
		if _, _ = stream.Write([]byte("half")); len(purpose) == 0 {
			stream.Abort(errors.New("why"))
		}
	})
	if got, err := io.ReadAll(open(t, s)); string(got) != "half" || !errors.Is(err, AbortError("why")) {
		t.Errorf("an aborted stream gave %q and %v", got, err)
	}
	stream, _ := s.Open(t.Context(), []byte("stay"))
	s.Close(net.ErrClosed)
	if _, err := io.ReadAll(stream); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a stream of a closed session gave %v", err)
	}
}

func TestOpeningWaitsAtTheLimit(t *testing.T) {
	s := pair(t, func(*Stream, []byte) {})
	for range MaxStreams {
		_ = open(t, s).Close() // The peer still has it.
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := s.Open(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("one stream too many gave %v", err)
	}
}

func TestAHostilePeerIsCaught(t *testing.T) {
	frame := func(kind byte, id, size int) []byte {
		return append(binary.BigEndian.AppendUint64([]byte{kind}, uint64(id)), bytes.Repeat([]byte{1}, size)...)
	}
	for name, nth := range map[string]func(int) []byte{
		"a short frame":      func(int) []byte { return []byte{frameData} },
		"an unknown frame":   func(int) []byte { return frame(99, 2, 0) },
		"a long frame":       func(int) []byte { return frame(frameData, 4, maxFrameBytes+1) },
		"a long reason":      func(int) []byte { return frame(frameClose, 2, maxNoteBytes+1) },
		"too many bytes":     func(int) []byte { return frame(frameData, 2, maxFrameBytes) },
		"too many frames":    func(int) []byte { return frame(frameData, 2, 1) },
		"empty frames":       func(int) []byte { return frame(frameData, 2, 0) },
		"too much credit":    func(int) []byte { return frame(frameCredit, 2, 4) },
		"a number in use":    func(int) []byte { return frame(frameOpen, 2, 0) },
		"this end's number":  func(int) []byte { return frame(frameOpen, 3, 0) },
		"too many streams":   func(n int) []byte { return frame(frameOpen, 4+2*n, 0) },
		"streams in a hurry": func(n int) []byte { return frame([]byte{frameOpen, frameClose}[n%2], 4+n/2*2, 0) },
	} {
		s := New(true, func([]byte) error { return nil }, func(*Stream, []byte) {})
		err := s.Receive(frame(frameOpen, 2, 0))
		if err != nil {
			t.Fatal(err)
		}
		for n := 0; n < Window/frameCost+1 && err == nil; n++ {
			err = s.Receive(nth(n))
		}
		if err == nil {
			t.Errorf("%s passed", name)
		}
	}
}
