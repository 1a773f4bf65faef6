package compiler

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

const (
	// helperName is the only argument of a helper, and so its name in a list of processes.
	helperName  = "berth-compiler"
	maxMemory   = 1 << 30
	maxStack    = 64 << 20
	outOfMemory = "out of memory"
)

// Any program that links this package can be its helper, a test too.
func init() {
	if len(os.Args) == 1 && os.Args[0] == helperName {
		serve()
	}
}

// serve answers requests until its input ends, which it also does when the worker dies.
func serve() {
	signal.Ignore(os.Interrupt, syscall.SIGTERM) // They are meant for the worker, which may still be draining.
	debug.SetMaxStack(maxStack)
	debug.SetMemoryLimit(maxMemory * 3 / 4)
	// The kernel refuses one vast allocation, where it enforces this. The watch does the rest.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: 4 * maxMemory, Max: 4 * maxMemory})
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var question request
		if requests.Decode(&question) != nil {
			os.Exit(0)
		}
		go func() {
			if replies.Encode(answerWatched(question)) != nil {
				os.Exit(1) //nolint:gocritic // The ticker ends with the process.
			}
		}()
	}
}

// answerWatched ends the process if the answer takes too much memory.
func answerWatched(question request) reply {
	answered := make(chan reply)
	go func() { answered <- answer(question) }()
	watch := time.NewTicker(5 * time.Millisecond)
	defer watch.Stop()
	for {
		select {
		case result := <-answered:
			return result
		case <-watch.C:
			if measure("/memory/classes/total:bytes")-measure("/memory/classes/heap/released:bytes") > maxMemory {
				fmt.Fprintln(os.Stderr, outOfMemory)
				os.Exit(1) //nolint:gocritic // The ticker ends with the process.
			}
		}
	}
}

func measure(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func answer(question request) (result reply) {
	var err error
	if question.Script != nil {
		result.Script, err = transpile(*question.Script)
	} else {
		result.Cost, err = precompile(*question.Module)
	}
	if errors.As(err, new(syscall.Errno)) {
		result.Fault = err.Error()
	} else if err != nil && !errors.As(err, &result.Err) {
		result.Err = &Refusal{Reason: fmt.Sprintf("%.300s", err)}
	}
	return result
}
