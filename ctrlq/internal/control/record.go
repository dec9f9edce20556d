package control

import (
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/table"
)

// A record is all that is known of a key beyond the queue's facts. It exists only while it says something.
type record[K comparable] struct {
	key    K
	run    *runState[K] // while the key is running
	notes  *notes       // the causes that wait for a run
	waits  *waits       // for objects and slots
	echoes *echoes[K]   // from its first write until it has come to rest
	tenant string       // while its object exists, and for the runs that follow

	kept    hook.Set // the triggers of the delayed adds that the priority queue would have lost
	gone    bool     // its object has been deleted, and it has runs to come
	limited bool     // a handler has asked for the retry, and no run has served that
	lingers bool     // it is in records.lingering
}

// records are a Controller's, under its lock.
type records[K comparable] struct {
	byKey     table.Table[K, *record[K]]
	latest    *record[K]   // of the latest hand-out, which a quick run's calls so find with no search; or nil
	lingering []*record[K] // those that only time will free

	// One of each is kept for the next run, so that a quick one allocates nothing.
	spare    *record[K]
	spareRun *runState[K]

	// The queue asks for a key's group and its run's causes under its own lock, which comes after the
	// Controller's. So those two, and the table, are written under both that and peek, and read under either.
	peek   sync.Mutex
	peeked bool // anything does ask; under the Controller's lock
}

// find returns key's record, or nil.
func (rs *records[K]) find(key K) *record[K] {
	if r := rs.latest; r != nil && r.key == key {
		return r
	}
	return rs.lookUp(key)
}

func (rs *records[K]) lookUp(key K) *record[K] {
	if _, cell := rs.byKey.Lookup(key); cell != nil {
		return cell.Val
	}
	return nil
}

// running returns key's record if the key is running, and otherwise nil.
func (rs *records[K]) running(key K) *record[K] {
	if r := rs.find(key); r != nil && r.run != nil {
		return r
	}
	return nil
}

// need returns key's record, which it makes if there is none. The caller must tidy it.
func (rs *records[K]) need(key K) *record[K] {
	if rs.peeked {
		rs.peek.Lock()
		defer rs.peek.Unlock()
	}
	_, cell := rs.byKey.Put(key)
	if cell.Val == nil {
		if cell.Val, rs.spare = rs.spare, nil; cell.Val == nil {
			cell.Val = new(record[K])
		}
		cell.Val.key = key
	}
	return cell.Val
}

// tidy frees a record that says nothing, after which r is void.
func (rs *records[K]) tidy(r *record[K]) {
	if r.run != nil || r.notes != nil || r.waits != nil || r.tenant != "" || r.kept != 0 || r.gone || r.limited || r.lingers {
		return
	}
	if rs.peeked {
		rs.peek.Lock()
		defer rs.peek.Unlock()
	}
	rs.byKey.Discard(r.key)
	if rs.latest == r {
		rs.latest = nil
	}
	*r, rs.spare = record[K]{}, r
}

// all returns every record.
func (rs *records[K]) all() []*record[K] {
	all := make([]*record[K], 0, rs.byKey.Len())
	for cell := range rs.byKey.All {
		all = append(all, cell.Val)
	}
	return all
}

// tenantOf is the queue's Config.Group.
func (rs *records[K]) tenantOf(key K) string {
	rs.peek.Lock()
	defer rs.peek.Unlock()
	if r := rs.lookUp(key); r != nil {
		return r.tenant
	}
	return ""
}

func (rs *records[K]) setTenant(r *record[K], name string) {
	rs.peek.Lock()
	defer rs.peek.Unlock()
	r.tenant = name
}

const (
	sweepEvery = time.Second
	sweepBatch = 128 // records, for each hold of the lock
)

// linger keeps r until its echoes are no longer recent.
func (c *Controller[K]) linger(r *record[K]) {
	if r.lingers {
		return
	}
	r.lingers, c.lingering = true, append(c.lingering, r)
	if len(c.lingering) == 1 {
		time.AfterFunc(sweepEvery, c.sweep)
	}
}

// sweep frees the records that have lingered long enough, and comes again while there are others.
func (c *Controller[K]) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for i, visited := 0, 1; i < len(c.lingering); visited++ {
		if visited%sweepBatch == 0 {
			c.mu.Unlock()
			c.mu.Lock() //nolint:gocritic,staticcheck // others get the lock in between, and only ever append
		}
		r, last := c.lingering[i], len(c.lingering)-1
		if r.echoes != nil && r.run == nil && (c.ShuttingDown() || r.echoes.Rested(now) && c.engine.Facts(r.key).Pending == 0) {
			c.forgetEchoes(r)
		}
		if r.echoes != nil {
			i++
			continue
		}
		c.lingering[i], c.lingering[last], c.lingering = c.lingering[last], nil, c.lingering[:last]
		r.lingers = false
		c.tidy(r)
	}
	if len(c.lingering) == 0 {
		c.lingering = nil
		return
	}
	if cap(c.lingering) > 8*len(c.lingering)+sweepBatch {
		c.lingering = append([]*record[K](nil), c.lingering...)
	}
	time.AfterFunc(sweepEvery, c.sweep)
}
