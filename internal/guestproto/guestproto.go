// Package guestproto is what a worker and the computerd of one machine say to each other.
//
// They talk NATS, with the worker in the server's place. The worker publishes an Order,
// the guest a Report, and the guest asks for the workspace's content with a Query. A job's
// reports come in this order: output, one Exit, changes, one Done.
//
// If that says that processes stay, the job goes on as a service. Its output continues until one more
// Exit, and it answers each Step with any changes and then a Done.
package guestproto

import (
	"math"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// Version changes whenever a worker could misread an older computerd.
const Version = 4

// The subjects, and what is published on each.
const (
	SubjectHello   = "hello"   // Hello, once, when the guest takes orders
	SubjectOrders  = "orders"  // Order
	SubjectReports = "reports" // Report
	SubjectQueries = "queries" // Query, answered with an Answer
	SubjectPulse   = "pulse"   // nothing, every PulseInterval
	SubjectStreams = "streams" // frames of package mux, both ways; each stream is opened with a Purpose
)

const (
	// PulseInterval is how often the guest shows that it lives.
	PulseInterval = 2 * time.Second
	// Never turns off one of NATS's own timers. Its pings cannot stand in for the pulse: one
	// that comes before a slow guest's handshake fails the connection.
	Never = math.MaxInt32 * time.Second
)

// The bounds that both sides keep to. A guest that passes one is destroyed.
const (
	// MaxMessage is the size of the largest message.
	MaxMessage = 4 << 20
	// Window is how many of a job's reports of output or changes, and how many of its orders
	// with stdin, may await their acknowledgement.
	Window = 8
	// MaxQueries is how many queries may await their answer.
	MaxQueries = 16
	// MaxPaths bounds the paths of one query, and MaxRead its bytes.
	MaxPaths = 64
	MaxRead  = 1 << 20
	// MaxBatch is how many changes, and how many chunks, fit in a report.
	MaxBatch = 1024
	// MaxChanges is how many paths one job may change.
	MaxChanges = 2_000_000
	// MaxPath is the length of the longest path and of the longest symlink target.
	MaxPath = 4095
	// MaxWarnings is how many warnings a job may have.
	MaxWarnings = 32
	// MaxState bounds a git configuration and a shell's state.
	MaxState = 512 << 10
)

// Hello says that the guest is ready.
type Hello struct {
	Version int
}

// A Purpose says what a byte stream is for. The guest opens one for each connection to a job's
// proxy. The worker opens one to a port, and the guest's first byte says that it has connected.
type Purpose struct {
	_    struct{} `cbor:",toarray"`
	Job  uint64
	Port uint16
}

// Names, paths and commands are bytes, not text, so strings travel as CBOR byte strings.
var (
	encoding = must(cbor.EncOptions{String: cbor.StringToByteString}.EncMode())
	decoding = must(cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		IndefLength:         cbor.IndefLengthForbidden,
		TagsMd:              cbor.TagsForbidden,
		MaxArrayElements:    1 << 16,
	}.DecMode())
)

// Encode returns the bytes of one of this package's messages.
func Encode(message any) []byte { return must(encoding.Marshal(message)) }

// Decode parses data, which may be hostile, into one of this package's messages.
func Decode(data []byte, message any) error { return decoding.Unmarshal(data, message) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
