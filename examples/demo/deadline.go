package main

import (
	"errors"
	"time"

	"github.com/wakeq/wakeq/queue"
)

const (
	deadline = 10 * time.Minute
	later    = 20 * time.Minute
)

var errFailed = errors.New("the API server is away")

// pending is what may happen while a key's deadline is pending.
var pending = chapter{
	"A deadline is set for 10m, and then... (with the times at which the key ran)",
	[]story{
		{label: "an event runs the key", play: func(s *stage) []string {
			s.AddAfter(key, deadline)
			s.work(succeed)
			s.event(time.Minute)
			return keptOrLost(s)
		}},
		{label: "the run fails, is retried", play: func(s *stage) []string {
			s.Add(key)
			s.work(func(r run) error {
				if r.at > 0 {
					return nil
				}
				s.AddAfter(key, deadline)
				return errFailed
			})
			return keptOrLost(s)
		}},
		{label: "another is set for 1m", play: func(s *stage) []string {
			s.after("expiry", deadline)
			s.after("check", time.Minute)
			s.work(succeed)
			return keptOrLost(s)
		}},
		{label: "you move it to 20m", play: func(s *stage) []string {
			s.AddAfter(key, deadline)
			s.work(succeed)
			if s.until(time.Minute); s.wakeq != nil {
				s.wakeq.Trigger("after").After(key, later-s.now(), queue.Replace)
			} else {
				tryToLose(s)
				s.AddAfter(key, later-s.now())
			}
			return goneOrNot(s, "moved")
		}},
		{label: "you cancel it", play: func(s *stage) []string {
			s.AddAfter(key, deadline)
			s.work(succeed)
			if s.until(time.Minute); s.wakeq != nil {
				s.wakeq.Trigger("after").Cancel(key)
			} else {
				tryToLose(s)
			}
			return goneOrNot(s, "cancelled")
		}},
	},
}

// tryToLose is the nearest thing to Cancel that the other two have: run the key now.
func tryToLose(s *stage) {
	s.Add(key)
	s.until(s.now())
}

func keptOrLost(s *stage) []string {
	if s.until(time.Hour); s.ranAt(deadline) {
		return verdict(s, "kept")
	}
	return verdict(s, "LOST")
}

func goneOrNot(s *stage, gone string) []string {
	switch s.until(time.Hour); {
	case s.ranAt(deadline):
		return verdict(s, "CANNOT")
	case s.ranAt(time.Minute):
		return verdict(s, "only by a run")
	}
	return verdict(s, gone)
}

func verdict(s *stage, word string) []string {
	if len(s.runs) == 0 {
		return []string{word + " (no run)"}
	}
	return []string{word + " (" + s.runTimes() + ")"}
}
