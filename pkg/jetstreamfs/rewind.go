package jetstreamfs

// Rewind undoes the changes made since Tree returned the given state.
func (e *Edit) Rewind(to Tree) { e.tree = to }
