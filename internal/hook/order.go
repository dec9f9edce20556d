package hook

// An Order is what a stand-in for another queue may change of whose turn it is.
type Order interface {
	// OrderAsStock is called once, before the queue has a key. Keys then take the places and the
	// priorities that controller-runtime's priority queue gives them, and a lower level gets no turn
	// while a higher one waits.
	//
	// Every event and deadline is a request with the priority that it is given, which for Reset is 0.
	// A deadline of now counts as an event. The ticks of Every are no requests, as stock has none.
	//
	// A deadline takes its place when it fires. That is on time in a queue that reports or is measured. In any
	// other, while every worker is busy, an event may pass the overdue deadlines beyond the first batch.
	OrderAsStock()
	// ShareTurns gives lower levels their share again, from now on. It is cheap to repeat.
	ShareTurns()
}
