package coordinator

func (c *Coordinator) imageEndpoints() map[string]handler { return nil }
