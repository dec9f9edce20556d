package order

// A Limit is something that can keep keys waiting: one group's, or one that is the Parent of several
// groups' limits. The zero value is open, and has nothing behind it.
//
// Closing one takes it out of its parent, so it costs the same whatever is behind it, and so does every
// turn meanwhile. What is behind it keeps its tickets, and so its place, unless SendBack is called.
type Limit struct {
	state State
	group Group            // if it is one group's
	top   [numKinds]int32  // of that group's ladders
	inner *[numKinds]seats // or nil

	len       [numKinds]int      // keys behind it, and behind no closed limit within it
	seats     [numKinds]seatLink // where it stands in its parent, for its keys of each Kind
	sentBack  uint64             // the least ticket that its Quick keys stand with
	rotations [numKinds]rotation
}

// A State is what the caller says of a Limit.
type State struct {
	Parent  *Limit // or nil
	Closed  bool
	Suspect bool // its Quick keys count as Slow
}

// Len returns how many keys would have only the limits above l to pass, if it were open.
func (l *Limit) Len() int { return l.len[Quick] + l.len[Slow] }

// LenOf is Len for the keys of one Kind.
func (l *Limit) LenOf(kind Kind) int { return l.len[kind] }

// State returns what Set was last told.
func (l *Limit) State() State { return l.state }

// counts returns the Kind that the limit's parent takes its keys of some kind for.
func (l *Limit) counts(kind Kind) Kind {
	if l.state.Suspect {
		return Slow
	}
	return kind
}

// Confine puts a group that has so many keys behind a zero Limit, for good, unless it is there already.
func (o *Order) Confine(g Group, keys int, l *Limit) {
	if l.group != NoGroup {
		return
	}
	l.group = g
	if keys > 0 {
		lanes := o.lanesOf(g, Quick)
		for link := range lanes.all {
			o.leaveRing(link, Quick)
		}
		l.top[Quick], *lanes.top = *lanes.top, noLane
		o.count(l, Quick, keys)
		o.reseat(l)
	}
	*o.limits.Reserve(int32(g)) = l
}

// Forget drops the limit of a group that has no keys, if it has one.
func (o *Order) Forget(g Group) {
	if o.limits.Get(int32(g)) != nil {
		*o.limits.At(int32(g)) = nil
	}
}

// Set changes the state of a limit.
func (o *Order) Set(l *Limit, s State) {
	if l.state == s || l.Len() == 0 {
		l.state = s
		return
	}
	keys := l.len
	for kind := range numKinds {
		if keys[kind] > 0 {
			o.count(l, kind, -keys[kind])
			o.seat(l, kind, place{})
		}
	}
	o.reseat(l.state.Parent) // first, as it may have stood with the ticket that l is about to
	l.state = s
	for kind := range numKinds {
		o.count(l, kind, keys[kind])
	}
	o.reseat(l)
}

// SendBack is for a closed limit that is about to open. It gives its Quick keys the last turn, whatever level they stand in.
func (o *Order) SendBack(l *Limit) {
	l.sentBack = o.newTicket()
}

// count notes that n more keys are behind a limit, which is nil for the root.
func (o *Order) count(l *Limit, kind Kind, n int) {
	for ; l != nil; l = l.state.Parent {
		l.len[kind] += n
		if l.state.Closed {
			o.closedIn += n
			return
		}
		kind = l.counts(kind)
	}
	if kind == Slow {
		o.slow += n
	}
}

// reseat puts a limit, and those above it, where their first lanes are. It does nothing for nil.
func (o *Order) reseat(l *Limit) {
	for ; l != nil; l = l.state.Parent {
		for kind := range numKinds {
			if p := o.due(l, kind); p != l.seats[kind].place {
				o.seat(l, kind, p)
			}
		}
	}
}

// due returns where a limit should stand for its keys of one Kind.
func (o *Order) due(l *Limit, kind Kind) place {
	if l.state.Closed || l.len[kind] == 0 {
		return place{}
	}
	p := o.first(l, kind).place
	if kind == Quick {
		p.ticket = max(p.ticket, l.sentBack)
	}
	return p
}

func (o *Order) seat(l *Limit, kind Kind, p place) {
	parent := l.state.Parent
	if parent == nil {
		parent = &o.root
	}
	if parent.inner == nil {
		parent.inner = new([numKinds]seats)
	}
	in, link := &parent.inner[l.counts(kind)], &l.seats[kind]
	if link.ticket != 0 {
		in.remove(link)
	}
	link.place, link.limit = p, l
	if p.ticket != 0 {
		in.add(link, o.seatNodes)
	}
}
