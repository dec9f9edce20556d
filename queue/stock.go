package queue

// This file has the methods of hook.Order, which documents them.

func (in inside[K]) OrderAsStock() { in.q.locked(in.q.m.OrderAsStock) }

func (in inside[K]) ShareTurns() { in.q.locked(in.q.m.ShareTurns) }
