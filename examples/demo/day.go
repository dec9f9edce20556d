package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// The day's workload, which is the same for every queue.
const (
	dayLength  = 24 * time.Hour
	workers    = 16
	tenants    = 50
	tenantKeys = 10
	pollEvery  = 15 * time.Minute
	onTime     = 5 * time.Second // a poll may be this late
	editGap    = time.Hour       // on average, between a tenant's edits; each changes 1 to 10 keys
	fastestRun = 50 * time.Millisecond
	slowestRun = 250 * time.Millisecond
)

// What goes wrong on a bad day. The quota binds all day, and the rest from troubleStart to troubleEnd.
const (
	troubleStart, troubleEnd = 2 * time.Hour, 22 * time.Hour

	hanging = 20              // the tenants below this number answer no call
	timeout = 2 * time.Minute // about when Linux gives up on a connection

	overQuota     = hanging // this tenant has grown to need twice its quota
	overQuotaKeys = 100
	quota         = 3 // calls in each minute

	banned = overQuota + 1 // this tenant's calls are refused, and told until when

	looping = banned + 1 // each run of this tenant's first key causes an event
	loopLag = time.Second

	firstHealthy = looping + 1

	mixed, mixedHanging = firstHealthy, 3 // this tenant is healthy, but for so many of its objects

	learning = 30 * time.Minute // from troubleStart: each key has a poll in half of this
)

// A weather is a kind of day.
type weather int

const (
	quiet weather = iota
	bad
	allSlow // nothing fails, and every call takes slowCall longer
)

const slowCall = 40 * time.Second

var (
	errTimeout   = errors.New("timed out")
	errOverQuota = errors.New("over quota")
)

// A retryAfter is a refusal that says how long to stay away.
type retryAfter time.Duration

func (r retryAfter) Error() string { return fmt.Sprint("retry after ", time.Duration(r)) }

// An object is a key of the day's queues.
type object struct{ tenant, n int }

// healthy reports whether the object's calls are answered even on a bad day.
func (o object) healthy() bool { return o.tenant > mixed || o.tenant == mixed && o.n >= mixedHanging }

// A record is what the day knows of an object.
type record struct {
	random    *rand.Rand
	firstPoll time.Duration
	lookUp    time.Duration
	unserved  []time.Duration // the times of the edits since its last call
	polled    time.Duration   // the last poll that was on time
}

// An outcome is what an operator would have measured.
type outcome struct {
	// From an edit of a healthy object to the run that calls its server.
	p99         time.Duration // but for the edits in the time of learning
	p99Learning time.Duration // of those
	p99Mixed    time.Duration // as p99, in the mixed tenant alone

	polls, pollsOnTime      int // of the healthy objects
	calls, overQuota, inBan int
	runs                    int // every hand-out
}

// A day is the world outside a controller: the tenants' objects and servers.
//
// Every time in it is drawn to the nanosecond from a fixed seed, so no two things
// happen at once, and the outcome does not depend on Go's scheduler.
type day struct {
	weather
	start   time.Time
	keys    []object // in order
	objects map[object]*record
	event   func(object)

	mu                               sync.Mutex
	waits, waitsLearning, waitsMixed []time.Duration
	minutes                          map[time.Duration]int // the calls that count against the quota
	outcome
}

// A controller starts the workers on a queue, and arms each object's first poll.
// It returns its event handler, and the function that shuts it down.
type controller func(*day) (event func(object), stop func())

// live plays a day on a controller. It must be called in a synctest bubble.
func live(c controller, w weather) outcome {
	d := &day{weather: w, start: time.Now(), objects: map[object]*record{}, minutes: map[time.Duration]int{}}
	for tenant := range tenants {
		keys := tenantKeys
		if w == bad && tenant == overQuota {
			keys = overQuotaKeys
		}
		for n := range keys {
			random := rand.New(rand.NewPCG(uint64(tenant), uint64(n)))
			r := &record{random: random, firstPoll: between(random, 1, pollEvery), lookUp: between(random, 1, time.Millisecond)}
			d.keys, d.objects[object{tenant, n}] = append(d.keys, object{tenant, n}), r
		}
	}
	event, stop := c(d)
	d.mu.Lock()
	d.event = event
	d.mu.Unlock()
	for _, e := range edits() {
		time.Sleep(e.at - d.now())
		if e.healthy() {
			d.mu.Lock()
			d.objects[e.object].unserved = append(d.objects[e.object].unserved, e.at)
			d.mu.Unlock()
		}
		event(e.object)
	}
	time.Sleep(dayLength - d.now())
	result := d.sum()
	stop()
	time.Sleep(time.Hour) // for the runs in progress
	return result
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

type edit struct {
	object
	at time.Duration
}

// edits returns the day's changes of objects, in order. Those of one edit are a millisecond apart.
func edits() (all []edit) {
	random := rand.New(rand.NewPCG(tenants, 0))
	for tenant := range tenants {
		for at := between(random, 0, 2*editGap); at < dayLength-time.Second; at += between(random, 0, 2*editGap) {
			for i, n := range random.Perm(tenantKeys)[:1+random.IntN(tenantKeys)] {
				all = append(all, edit{object{tenant, n}, at + time.Duration(i)*time.Millisecond})
			}
		}
	}
	slices.SortFunc(all, func(a, b edit) int { return cmp.Compare(a.at, b.at) })
	return all
}

func (d *day) now() time.Duration { return time.Since(d.start) }

// nextPoll returns the time of key's first poll after now.
func (d *day) nextPoll(key object) time.Time {
	first := d.objects[key].firstPoll
	return d.start.Add(first + (d.now()-first+pollEvery)/pollEvery*pollEvery)
}

// read starts every run: it is the look-up of the object. Its length differs by key,
// which puts the runs that start together in an order.
func (d *day) read(key object) {
	d.mu.Lock()
	d.runs++
	d.mu.Unlock()
	time.Sleep(d.objects[key].lookUp)
}

// call is the work of a run: one call to the tenant's server.
func (d *day) call(key object) error {
	takes, err := d.answer(key)
	time.Sleep(takes)
	return err
}

func (d *day) answer(key object) (takes time.Duration, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, r := d.now(), d.objects[key]
	takes = between(r.random, fastestRun, slowestRun)
	trouble := d.weather == bad && now >= troubleStart && now < troubleEnd
	d.calls++
	switch {
	case d.weather == allSlow:
		return slowCall + takes, nil
	case key.healthy():
		d.serve(key, now)
	case (key.tenant < hanging || key.tenant == mixed) && trouble:
		return timeout + takes, errTimeout
	case key.tenant == overQuota && d.weather == bad:
		if d.minutes[now/time.Minute]++; d.minutes[now/time.Minute] > quota {
			d.overQuota++
			return takes, errOverQuota
		}
	case key.tenant == banned && trouble:
		d.inBan++
		return takes, retryAfter(troubleEnd - now)
	case key == object{looping, 0} && trouble:
		time.AfterFunc(takes+loopLag, func() { d.event(key) })
	}
	return takes, nil
}

// serve notes what a call for a healthy object has served.
func (d *day) serve(key object, now time.Duration) {
	d.endWaits(key, now)
	r := d.objects[key]
	late := (now - r.firstPoll + pollEvery) % pollEvery
	if poll := now - late; late <= onTime && poll > r.polled && poll < dayLength-onTime {
		r.polled = poll
		d.pollsOnTime++
	}
}

func (d *day) endWaits(key object, now time.Duration) {
	r := d.objects[key]
	for _, at := range r.unserved {
		if at >= troubleStart && at < troubleStart+learning {
			d.waitsLearning = append(d.waitsLearning, now-at)
			continue
		}
		d.waits = append(d.waits, now-at)
		if key.tenant == mixed {
			d.waitsMixed = append(d.waitsMixed, now-at)
		}
	}
	r.unserved = r.unserved[:0]
}

func p99(waits []time.Duration) time.Duration {
	slices.Sort(waits)
	return waits[len(waits)*99/100]
}

// sum ends the day. An edit that is still unserved has waited until now.
func (d *day) sum() outcome {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, r := range d.objects {
		if key.healthy() {
			d.polls += int((dayLength-onTime-r.firstPoll)/pollEvery) + 1
		}
		d.endWaits(key, dayLength)
	}
	d.p99, d.p99Learning, d.p99Mixed = p99(d.waits), p99(d.waitsLearning), p99(d.waitsMixed)
	return d.outcome
}
