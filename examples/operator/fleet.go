package main

import (
	"slices"
	"time"
)

// The fleet is simulated. What matters is that it sends no events, so it must be polled.

// endpoints takes a while, and never answers in the order that the status has.
func endpoints(app *App) []string {
	time.Sleep(50 * time.Millisecond)
	list := []string{app.Name + "-a", app.Name + "-b"}
	if slices.Equal(list, app.Status.Endpoints) {
		slices.Reverse(list)
	}
	return list
}

// drained reports whether the old version's last connection has closed.
func drained(app *App) bool {
	return time.Since(app.Status.RolledOutAt.Time) >= app.Spec.Drain.duration()
}
