package isolate

// replenish keeps the pool full until the runtime is closed.
func (r *Runtime) replenish() {
	for {
		for len(r.ready) < cap(r.ready) {
			in, err := r.produce()
			if err != nil {
				break // the next job makes its own, and reports the error
			}
			r.ready <- in
		}
		select {
		case <-r.wanted:
		case <-r.lifetime.Done():
			return
		}
	}
}

// produce returns an instance in the snapshot's state. Renewing a spent one is ten times cheaper
// than making one, for which wazero fills a table of every function.
func (r *Runtime) produce() (*instance, error) {
	for {
		select {
		case in := <-r.spent:
			if r.snapshot.renew(in) {
				return in, nil
			}
			in.close()
		default:
			return r.fromSnapshot()
		}
	}
}

func (r *Runtime) take() (*instance, error) {
	select {
	case in := <-r.ready:
		return in, nil
	default:
		return r.produce()
	}
}

// discard takes back an instance. One that has grown is freed at once, since memory cannot shrink.
func (r *Runtime) discard(in *instance) {
	kept := false
	if r.snapshot.fits(in) {
		select {
		case r.spent <- in:
			kept = true
		default:
		}
	}
	if !kept {
		in.close()
	}
	select {
	case r.wanted <- struct{}{}:
	default:
	}
}
