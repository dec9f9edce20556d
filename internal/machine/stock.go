package machine

// OrderAsStock makes the machine order keys as controller-runtime's priority queue does.
func (m *Machine[K]) OrderAsStock() { m.limits.Order.Share(false) }

// ShareTurns gives lower levels their share again.
func (m *Machine[K]) ShareTurns() { m.limits.Order.Share(true) }
