package worker

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

const (
	maxServices = 16
	// maxNews bounds what a workspace's next job is told about its services.
	maxNews = 8
)

// A serviceTable is what a worker's jobs know of its services, by workspace ID. The zero value is ready.
type serviceTable struct {
	mu      sync.Mutex
	running map[string][]*progress
	news    map[string][]notice
}

// A notice is only for jobs of its domain, since it may name a path that is hidden from others.
type notice struct{ domain, text string }

// A progress is how far one service has followed its workspace. The table's lock guards it.
type progress struct {
	table       *serviceTable
	workspaceID string
	// reached is the revision that its files have, and wanted the one that a job waits for.
	reached, wanted uint64
	wake            func()
	ended           bool
	changed         chan struct{}
}

func (t *serviceTable) add(workspace string) (*progress, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.running[workspace]) >= maxServices {
		return nil, fmt.Errorf("the workspace is at its limit of %d services", maxServices)
	} else if t.running == nil {
		t.running, t.news = map[string][]*progress{}, map[string][]notice{}
	}
	p := &progress{table: t, workspaceID: workspace, wake: func() {}, changed: make(chan struct{})}
	t.running[workspace] = append(t.running[workspace], p)
	return p, nil
}

// await returns once a workspace's services have a revision, with what has become of them since its last job.
func (t *serviceTable) await(ctx context.Context, workspace, domain string, revision uint64) (news []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	services := slices.Clone(t.running[workspace])
	for _, p := range services {
		if p.wanted = max(p.wanted, revision); p.reached < revision {
			p.wake()
		}
	}
	for _, p := range services {
		for p.reached < revision && !p.ended && ctx.Err() == nil {
			changed := p.changed
			t.mu.Unlock()
			select {
			case <-changed:
			case <-ctx.Done():
			}
			t.mu.Lock()
		}
	}
	others := slices.DeleteFunc(t.news[workspace], func(n notice) bool {
		if n.domain == domain {
			news = append(news, n.text)
		}
		return n.domain == domain
	})
	if delete(t.news, workspace); len(others) > 0 {
		t.news[workspace] = others
	}
	return news
}

func (t *serviceTable) any(workspace string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.running[workspace]) > 0
}

func (t *serviceTable) forget(workspace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.news, workspace)
}

func (p *progress) update(change func()) {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
}

// reach says that the service has a revision. Wake is called if a job waits for a later one.
func (p *progress) reach(revision uint64, wake func()) {
	p.update(func() {
		if p.reached, p.wake = revision, wake; p.wanted > revision {
			p.wanted = 0 // If that step does not get there, the next comes at its usual time.
			wake()
		}
	})
}

// tell leaves a warning for the workspace's next Linux job, since nobody may be watching the service.
func (p *progress) tell(domain, format string, args ...any) {
	p.update(func() {
		news := append(p.table.news[p.workspaceID], notice{domain, fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))})
		p.table.news[p.workspaceID] = news[max(0, len(news)-maxNews):]
	})
}

func (p *progress) leaveTable() {
	p.update(func() {
		others := slices.DeleteFunc(p.table.running[p.workspaceID], func(other *progress) bool { return other == p })
		if p.ended, p.table.running[p.workspaceID] = true, others; len(others) == 0 {
			delete(p.table.running, p.workspaceID)
		}
	})
}
