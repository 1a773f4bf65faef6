package jetstreamfs

import "errors"

// errStop ends a recursive visit on behalf of an iterator whose consumer has had enough.
var errStop = errors.New("stop")

func proceed(more bool) error {
	if more {
		return nil
	}
	return errStop
}

// finish hands a visit's fault to the iterator's consumer.
func finish[T any](yield func(T, error) bool, err error) {
	if err != nil && !errors.Is(err, errStop) {
		var none T
		yield(none, err)
	}
}
