package cluster

import (
	"net"
	"sync"
)

// A link is a proxy by which one process reaches another. While it is cut it passes nothing, and tells neither side,
// as a network that drops packets does.
type link struct {
	from, to *Process
	target   string

	mu      sync.Mutex
	changed sync.Cond
	cuts    int
	closed  bool
	conns   map[net.Conn]bool
}

// reach returns the address at which one process finds a port of another.
func (c *Cluster) reach(from, to *Process, target string) string {
	if !c.options.Proxied {
		return target
	}
	l := &link{from: from, to: to, target: target, conns: map[net.Conn]bool{}}
	l.changed.L = &l.mu
	c.t.Cleanup(func() {
		l.change(func() { l.closed = true })
		l.reset()
	})
	c.mu.Lock()
	c.links = append(c.links, l)
	c.mu.Unlock()
	listener, err := net.Listen("tcp", c.Address())
	c.check(err)
	c.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go l.carry(conn)
		}
	}()
	return listener.Addr().String()
}

func (l *link) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	l.changed.Broadcast()
}

// whole waits while the link is cut, and reports whether it still serves.
func (l *link) whole() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.cuts > 0 && !l.closed {
		l.changed.Wait()
	}
	return !l.closed
}

func (l *link) reset() {
	l.change(func() {
		for conn := range l.conns {
			_ = conn.Close()
		}
	})
}

func (l *link) carry(near net.Conn) {
	defer near.Close()
	if !l.whole() {
		return
	}
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer far.Close()
	l.change(func() { l.conns[near], l.conns[far] = true, true })
	defer l.change(func() {
		delete(l.conns, near)
		delete(l.conns, far)
	})
	var back sync.WaitGroup
	back.Go(func() { l.pass(near, far) })
	l.pass(far, near)
	back.Wait()
}

func (l *link) pass(to, from net.Conn) {
	defer to.(*net.TCPConn).CloseWrite() //nolint:errcheck // The other side may be gone.
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if !l.whole() || err != nil {
			return
		} else if _, err := to.Write(buffer[:n]); err != nil {
			_ = from.Close()
			return
		}
	}
}

// A Partition is a set of links that are cut.
type Partition struct{ links []*link }

// Cut cuts a process off from those of some programs, or from all. Connections that Connect made stay as they are.
func (c *Cluster) Cut(p *Process, programs ...string) Partition {
	if !c.options.Proxied {
		panic("only a Proxied cluster can be cut")
	}
	others := map[*Process]bool{}
	for _, other := range c.Processes(programs...) {
		others[other] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var partition Partition
	for _, l := range c.links {
		if (l.from == p && others[l.to]) || (l.to == p && others[l.from]) {
			l.change(func() { l.cuts++ })
			partition.links = append(partition.links, l)
		}
	}
	return partition
}

// Reset breaks the connections, so that what they held back never arrives.
func (p Partition) Reset() {
	for _, l := range p.links {
		l.reset()
	}
}

// Heal ends the partition. What was held back arrives late.
func (p Partition) Heal() {
	for _, l := range p.links {
		l.change(func() { l.cuts-- })
	}
}
