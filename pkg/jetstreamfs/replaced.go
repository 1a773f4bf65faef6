package jetstreamfs

import "context"

// Replaced reports whether the Edit removed a directory of its base, moved it, or put something else in its place.
func (e *Edit) Replaced(ctx context.Context, dir string) (bool, error) {
	before, err := e.base.get(ctx, dir)
	if err != nil || !before.isDir() {
		return false, err
	}
	after, err := e.tree.get(ctx, dir)
	return !after.isDir() || after.stamp != before.stamp, err
}
