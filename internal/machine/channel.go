package machine

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/berth/berth/internal/guestproto"
)

const (
	// maxUnsentBytes bounds the messages that a guest has yet to take.
	maxUnsentBytes   = 128 << 20
	maxSubscriptions = 8
	maxLineBytes     = 4 << 10
	replyPrefix      = "reply."
)

var errChannelClosed = errors.New("its channel closed")

// A message is one that the guest has published.
type message struct {
	subject, reply string
	data           []byte
}

// A channel is the serving end of one guest's NATS connection. It routes nothing, so no subject or reply
// address leads anywhere else. An embedded server would copy each message five more times.
type channel struct {
	stream io.ReadWriter
	fail   func(error)
	wake   chan struct{}

	mu     sync.Mutex
	unsent *bytes.Buffer // nil if there is nothing to send
	// subscriptions has the guest's number for each subject, whose last token may be a wildcard.
	subscriptions map[string]string
	replies       map[string]chan<- []byte
	lastRequest   uint64
}

var sendBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newChannel(stream io.ReadWriter, fail func(error)) *channel {
	c := &channel{stream: stream, fail: fail, wake: make(chan struct{}, 1), subscriptions: map[string]string{}, replies: map[string]chan<- []byte{}}
	c.enqueue(fmt.Sprintf(`INFO {"proto":1,"max_payload":%d}`, guestproto.MaxMessage))
	return c
}

// publish copies a message for the guest, and never waits.
func (c *channel) publish(subject, reply string, data []byte) {
	c.mu.Lock()
	id, subscribed := c.subscriptions[subject]
	if !subscribed {
		id, subscribed = c.subscriptions[subject[:strings.LastIndexByte(subject, '.')+1]+"*"]
	}
	c.mu.Unlock()
	if len(data) > guestproto.MaxMessage {
		c.fail(fmt.Errorf("a message for it passed the limit of %d bytes", guestproto.MaxMessage))
	} else if subscribed {
		c.enqueue("MSG "+subject+" "+id+" "+reply+" "+strconv.Itoa(len(data)), data)
	}
}

// request publishes a message, and waits for the reply.
func (c *channel) request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	replied := make(chan []byte, 1)
	c.mu.Lock()
	c.lastRequest++
	address := replyPrefix + strconv.FormatUint(c.lastRequest, 10)
	c.replies[address] = replied
	c.mu.Unlock()
	defer c.takeRequest(address)
	c.publish(subject, address, data)
	select {
	case reply := <-replied:
		return reply, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// takeRequest returns nil unless a request still awaits its reply at an address.
func (c *channel) takeRequest(address string) chan<- []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	replied := c.replies[address]
	delete(c.replies, address)
	return replied
}

func (c *channel) enqueue(line string, payload ...[]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsent == nil {
		c.unsent, _ = sendBuffers.Get().(*bytes.Buffer)
		c.unsent.Reset()
	} else if c.unsent.Len() > maxUnsentBytes {
		c.fail(violation("it does not take its messages"))
		return
	}
	c.unsent.WriteString(line + "\r\n")
	for _, data := range payload {
		c.unsent.Write(data)
		c.unsent.WriteString("\r\n")
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// send writes to the guest until that fails or ctx ends.
func (c *channel) send(ctx context.Context) error {
	for {
		select {
		case <-c.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		c.mu.Lock()
		buffer := c.unsent
		c.unsent = nil
		c.mu.Unlock()
		if buffer == nil {
			continue
		}
		if _, err := buffer.WriteTo(c.stream); err != nil {
			return errChannelClosed
		}
		sendBuffers.Put(buffer)
	}
}

// receive passes the guest's messages to handle, which may keep them and must not wait, until either fails.
func (c *channel) receive(handle func(message) error) error {
	for reader := bufio.NewReaderSize(c.stream, maxLineBytes); ; {
		line, err := reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return violation("too long a line")
		} else if err != nil {
			return errChannelClosed
		}
		verb, rest, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		switch args := strings.Fields(rest); {
		case verb == "PUB" && (len(args) == 2 || len(args) == 3):
			err = c.published(reader, args, handle)
		case verb == "SUB" && len(args) == 2:
			err = c.subscribe(args[0], args[1])
		case verb == "PING":
			c.enqueue("PONG")
		case verb != "CONNECT":
			err = violationf("the malformed line %.40q", line)
		}
		if err != nil {
			return err
		}
	}
}

// published reads the payload that follows a line with a subject, perhaps a reply address, and a size.
func (c *channel) published(reader io.Reader, args []string, handle func(message) error) error {
	size, err := strconv.Atoi(args[len(args)-1])
	if err != nil || size < 0 || size > guestproto.MaxMessage {
		return violationf("a message of %.20q bytes", args[len(args)-1])
	}
	data := make([]byte, size+len("\r\n"))
	if _, err := io.ReadFull(reader, data); err != nil {
		return errChannelClosed
	} else if string(data[size:]) != "\r\n" {
		return violation("a message that is longer than it says")
	}
	m := message{subject: args[0], data: data[:size:size]}
	if len(args) == 3 {
		m.reply = args[1]
	}
	if !strings.HasPrefix(m.subject, replyPrefix) {
		return handle(m)
	} else if replied := c.takeRequest(m.subject); replied != nil {
		replied <- m.data
	}
	return nil
}

func (c *channel) subscribe(subject, id string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.subscriptions) == maxSubscriptions {
		return violation("too many subscriptions")
	}
	c.subscriptions[subject] = id
	return nil
}
