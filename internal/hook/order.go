package hook

// An Order is what a stand-in for another queue may change of whose turn it is.
type Order interface{}
