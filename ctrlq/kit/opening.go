package kit

import "time"

// Slots live in memory, so operations that an earlier process has started hold none until their keys have run.
// Nothing tells which controller will ask for which slot. So each withholds all of its manager's new places:
// for a time while it is expected to start, and then until it has served its initial list.

// openingLimit is how long either of those may last.
const openingLimit = time.Minute

// An opening is a unit's part in that, under its home's lock.
type opening struct {
	working     bool
	endWithhold func() // or nil
}

func (u *unit[K]) expect() {
	if u.working {
		return
	}
	earlier := u.endWithhold
	u.endWithhold = u.home.slots.Withhold(openingLimit)
	if earlier != nil {
		earlier()
	}
}

// begin comes before the controller's first run. The others that were added with it are about to start too,
// however long ago that was, as when a standby is elected. One that has not come by then may never start.
func (u *unit[K]) begin() {
	h := u.home
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.led {
		for _, m := range h.members {
			m.expect()
		}
	}
	select {
	case <-u.mgr.Elected():
		h.led = true
	default:
	}
	u.expect()
	u.working = true
	go func() {
		defer u.stopWithholding()
		u.control.AwaitFirstRuns(openingLimit, u.listed)
	}()
}

func (u *unit[K]) stopWithholding() {
	u.home.mu.Lock()
	defer u.home.mu.Unlock()
	u.endWithhold()
}
