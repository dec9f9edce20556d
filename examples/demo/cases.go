package main

import (
	"fmt"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A chapter is stories under one title.
type chapter struct {
	title   string
	stories []story
}

const (
	once   = "timers set once"
	always = "set again on every run"
)

var chapters = []chapter{
	pending,
	{
		"1. Poll every 5s for a minute. Each poll writes the status, which is an event. One run fails, at 15.1s.",
		[]story{{label: once, play: poll(false)}, {label: always, play: poll(true)}},
	},
	{
		"2. A cleanup is put off for 24h, and an event comes every second.",
		[]story{{label: "with a deadline", play: cleanup(false)}, {label: "and with Hold", play: cleanup(true)}},
	},
	{
		"3. Resync every 5m. Check a draining deployment every 10s; it has drained at 25s.",
		[]story{{label: once, play: drain(false)}, {label: always, play: drain(true)}},
	},
	{
		"4. For an hour, each run causes the next event 1.3s later. wakeq has Throttle{Every: 30s, Burst: 20}.",
		[]story{{
			label:  "the loop\nis it reported?\nanother key waits",
			config: queue.Config[string]{Throttle: queue.Throttle{Every: 30 * time.Second, Burst: 20}},
			play:   runaway,
		}},
	},
	{
		"5. The resync is 15m, yet the key runs every 5m. Why?",
		[]story{{label: "the runs\n\n\n\nthe next timer", play: mystery}},
	},
}

// poll sets the timer when it has polled or, with again, on every run.
func poll(again bool) func(*stage) []string {
	const period, lag = 5 * time.Second, 100 * time.Millisecond
	return func(s *stage) []string {
		polls, last := 0, -period
		s.Add(key)
		s.work(func(r run) error {
			if r.at == 3*period+lag {
				return errFailed
			}
			due := r.at >= last+period
			if due {
				polls, last = polls+1, r.at
				s.event(lag)
			}
			if due || again {
				s.every("poll", period)
			}
			return nil
		})
		s.until(time.Minute - time.Second)
		return []string{fmt.Sprintf("polled %d of 12 times", polls)}
	}
}

func cleanup(hold bool) func(*stage) []string {
	const day = 24 * time.Hour
	return func(s *stage) []string {
		if hold {
			if s.wakeq == nil {
				return []string{"has no Hold"}
			}
			s.wakeq.Hold(key, day)
		}
		s.after("cleanup", day)
		s.work(succeed)
		for t := time.Second / 2; t < day; t += time.Second {
			s.until(t)
			s.Add(key)
		}
		s.until(day + time.Hour)

		early := 0
		outcome := "NO RUN at 24h"
		for _, r := range s.runs {
			if r.at < day {
				early++
			} else {
				outcome = "at " + explained(r)
			}
		}
		return []string{fmt.Sprintf("%d runs before 24h", early), outcome}
	}
}

// drain sets the resync on the first run or, with again, on every run.
func drain(again bool) func(*stage) []string {
	const resync, drained = 5 * time.Minute, 25 * time.Second
	return func(s *stage) []string {
		var removed time.Duration
		s.Add(key)
		s.work(func(r run) error {
			if r.at == 0 || again {
				s.every("resync", resync)
			}
			if r.at < drained {
				s.after("drain", 10*time.Second)
			} else if removed == 0 {
				removed = r.at
			}
			return nil
		})
		s.until(resync + time.Minute)
		if !s.ranAt(resync) {
			return []string{"removed at " + short(removed), "resync LOST"}
		}
		return []string{"removed at " + short(removed), "resync at " + short(resync)}
	}
}

func runaway(s *stage) []string {
	var hot, served time.Duration
	s.Add(key)
	s.work(func(r run) error {
		if r.Key != key {
			served = r.at
			return nil
		}
		if r.Hot && hot == 0 {
			hot = r.at
		}
		s.event(1300 * time.Millisecond)
		return nil
	})
	s.until(time.Hour / 2)
	s.Add("default/other")
	s.until(time.Hour)

	reported := "no"
	if hot > 0 {
		reported = "Hot at " + short(hot)
	}
	return []string{fmt.Sprintf("%d runs", len(s.runs)), reported, short(served - time.Hour/2)}
}

func mystery(s *stage) []string {
	const resync = 15 * time.Minute
	s.every("resync", resync)
	s.work(func(run) error {
		s.every("resync", resync)
		return nil
	})
	for t := 2 * time.Minute; t < resync; t += 5 * time.Minute {
		if s.until(t); s.wakeq != nil {
			s.wakeq.Trigger("secrets").Add(key)
		} else {
			s.Add(key)
		}
	}
	s.until(resync)

	var lines []string
	for _, r := range s.runs {
		lines = append(lines, explained(r))
	}
	if s.wakeq == nil {
		return append(lines, "cannot be asked")
	}
	next := s.wakeq.Explain(key).Timers[0]
	return append(lines, next.Trigger+" at "+short(next.When.Sub(s.start)))
}

func explained(r run) string {
	if r.Reason == (queue.Reason{}) {
		return short(r.at) + ", no reason given"
	}
	return short(r.at) + ", for " + r.Reason.String()
}
