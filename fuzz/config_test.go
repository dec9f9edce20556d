package fuzz

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// A config is the first line of a script.
type config struct {
	delays   []time.Duration // of a key's retries; nil is the default Limiter
	replace  string          // AddAfter replaces for keys with this prefix
	debounce queue.Debounce
	throttle queue.Throttle
	backoff  bool
	jitter   float64
	pace     model.Pace
	group    bool // by what precedes the key's slash
	observe  bool
	slow     queue.Slow

	replaceRetry      bool
	gated, interrupts []string
	caps              []groupCap
	paces             []groupPace
	fresh             bool // GroupLimits makes a group's own limiter anew each time

	// The checks after each call are calls too, and might hide what a queue has put
	// off. With quiet they wait until the end, but for a Len after each step. With
	// lazy that goes too, so overdue alarms pile up and the order of hand-outs is open.
	quiet, lazy bool
}

// anyGroup stands for each group that no earlier setting names.
const anyGroup = "*"

type groupCap struct {
	group   string
	running int
}

// A groupPace is one limiter for all of its groups, except that each of anyGroup gets its own.
type groupPace struct {
	groups []string
	model.Pace
}

// queuePace names Config.Pace.
const queuePace = "pace"

func parsePace(text string) (p model.Pace, err error) {
	if text == queuePace {
		return model.Pace{Name: queuePace}, nil
	}
	every, burst, _ := strings.Cut(text, "/")
	if p.Every, err = parseDuration(every); err == nil {
		p.Burst, err = strconv.Atoi(burst)
	}
	return p, err
}

func formatPace(p model.Pace) string {
	if p.Name == queuePace {
		return queuePace
	}
	return fmt.Sprintf("%s/%d", formatDuration(p.Every), p.Burst)
}

func (c *config) flags() map[string]*bool {
	return map[string]*bool{
		"observeonly": &c.throttle.ObserveOnly, "backoff": &c.backoff, "group": &c.group,
		"observe": &c.observe, "quiet": &c.quiet, "lazy": &c.lazy, "replaceretry": &c.replaceRetry, "fresh": &c.fresh,
	}
}

func parseConfig(words []string) (c config, err error) {
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		first, second, _ := strings.Cut(value, "/")
		groups, limit, _ := strings.Cut(value, ":")
		var err2 error
		switch flag := c.flags()[word]; {
		case flag != nil:
			*flag = true
		case name == "delays":
			for field := range strings.SplitSeq(value, ",") {
				d, bad := parseDuration(field)
				c.delays, err = append(c.delays, d), errors.Join(err, bad)
			}
		case name == "replace":
			c.replace = value
		case name == "debounce":
			c.debounce.Quiet, err = parseDuration(first)
			c.debounce.Max, err2 = parseDuration(second)
		case name == "throttle":
			c.throttle.Every, err = parseDuration(first)
			c.throttle.Burst, err2 = strconv.Atoi(second)
		case name == "slow":
			c.slow.After, err = parseDuration(first)
			c.slow.Running, err2 = strconv.Atoi(second)
		case name == "pace":
			c.pace, err = parsePace(value)
		case name == "gated":
			c.gated = strings.Split(value, ",")
		case name == "interrupts":
			c.interrupts = strings.Split(value, ",")
		case name == "cap":
			var n int
			n, err = strconv.Atoi(limit)
			c.caps = append(c.caps, groupCap{groups, n})
		case name == "grouppace":
			var p model.Pace
			p, err = parsePace(limit)
			c.paces = append(c.paces, groupPace{strings.Split(groups, "+"), p})
		case name == "jitter":
			c.jitter, err = strconv.ParseFloat(value, 64)
		default:
			err = errors.New("no such setting")
		}
		if err := errors.Join(err, err2); err != nil {
			return c, fmt.Errorf("config %s: %w", word, err)
		}
	}
	if c.limited() && !c.group {
		return c, errors.New("config: cap and grouppace need group")
	}
	if c.sharesPace() && c.pace.Burst == 0 {
		return c, errors.New("config: no pace for a grouppace to share")
	}
	return c, nil
}

func (c *config) String() string {
	var delays []string
	for _, d := range c.delays {
		delays = append(delays, formatDuration(d))
	}
	w := words{"config"}
	w.add(delays != nil, "delays=%s", strings.Join(delays, ","))
	w.add(c.replace != "", "replace=%s", c.replace)
	w.add(c.debounce != queue.Debounce{}, "debounce=%s/%s", formatDuration(c.debounce.Quiet), formatDuration(c.debounce.Max))
	w.add(c.throttle != queue.Throttle{}, "throttle=%s/%d", formatDuration(c.throttle.Every), c.throttle.Burst)
	w.add(c.throttle.ObserveOnly, "observeonly")
	w.add(c.backoff, "backoff")
	w.add(c.jitter > 0, "jitter=%v", c.jitter)
	w.add(c.pace.Burst > 0, "pace=%s", formatPace(c.pace))
	w.add(c.replaceRetry, "replaceretry")
	w.add(c.gated != nil, "gated=%s", strings.Join(c.gated, ","))
	w.add(c.interrupts != nil, "interrupts=%s", strings.Join(c.interrupts, ","))
	w.add(c.group, "group")
	for _, each := range c.caps {
		w.add(true, "cap=%s:%d", each.group, each.running)
	}
	for _, each := range c.paces {
		w.add(true, "grouppace=%s:%s", strings.Join(each.groups, "+"), formatPace(each.Pace))
	}
	w.add(c.slow.After > 0, "slow=%s/%d", formatDuration(c.slow.After), c.slow.Running)
	w.add(c.fresh, "fresh")
	w.add(c.observe, "observe")
	w.add(c.quiet, "quiet")
	w.add(c.lazy, "lazy")
	return w.String()
}

func (c *config) replaces(key string) bool {
	return c.replace != "" && strings.HasPrefix(key, c.replace)
}

func namespace(key string) string {
	return key[:max(strings.IndexByte(key, '/'), 0)]
}

// suspects reports whether a key can be suspect. Which are depends on whether an overdue alarm
// had rung when a run turned slow, so such a queue is not played with a backlog.
func (c *config) suspects() bool { return c.group && c.slow.After > 0 }

func (c *config) limited() bool { return c.caps != nil || c.paces != nil }

func (c *config) sharesPace() bool {
	return slices.ContainsFunc(c.paces, func(p groupPace) bool { return p.Name == queuePace })
}

// wholePace returns Config.Pace with its name.
func (c *config) wholePace() model.Pace {
	p := c.pace
	if p.Burst > 0 {
		p.Name, p.Shared = queuePace, c.sharesPace()
	}
	return p
}

func (c *config) limits(group string) (l model.Limits) {
	if i := slices.IndexFunc(c.caps, func(each groupCap) bool { return each.group == group || each.group == anyGroup }); i >= 0 {
		l.Running = c.caps[i].running
	}
	for _, p := range c.paces {
		if !slices.Contains(p.groups, group) && p.groups[0] != anyGroup {
			continue
		}
		switch l.Pace = p.Pace; {
		case p.Name == queuePace:
			l.Pace = c.wholePace()
		case len(p.groups) > 1:
			l.Pace.Name, l.Pace.Shared = "groups "+strings.Join(p.groups, "+"), true
		default:
			l.Pace.Name = "group " + group
		}
		break
	}
	return l
}

// A stage is what the queue, the model and the ledger of one script have in common.
type stage struct {
	config
	names   model.Names
	moved   map[string]string // the groups of some keys
	newCaps map[string]int    // of some groups
}

func newStage(c config) *stage {
	return &stage{config: c, moved: map[string]string{}, newCaps: map[string]int{}}
}

func (s *stage) limits(group string) model.Limits {
	l := s.config.limits(group)
	if n, ok := s.newCaps[group]; ok {
		l.Running = n
	}
	return l
}

func (s *stage) groupOf(key string) string {
	if !s.group {
		return ""
	}
	if group, ok := s.moved[key]; ok {
		return group
	}
	return namespace(key)
}

func (s *stage) newModel() *model.Model {
	var group func(string) string
	if s.group {
		group = s.groupOf
	}
	return model.New(model.Config{
		Delays: s.delays, Replace: s.replaces, Debounce: s.debounce, Throttle: s.throttle, BackoffEvents: s.backoff,
		Group: group, Limits: s.limits, Pace: s.wholePace(), ReplaceRetry: s.replaceRetry, Slow: s.slow,
		Gated: s.names.Set(s.gated...), Interrupts: s.names.Set(s.interrupts...),
	})
}

func policy(replace bool) queue.Policy {
	if replace {
		return queue.Replace
	}
	return queue.Earliest
}

// A listLimiter can give any delays, unlike those of package ratelimit: negative
// ones, and ones that shrink.
type listLimiter struct {
	delays []time.Duration

	mu       sync.Mutex
	failures map[string]int
}

func (l *listLimiter) When(key string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures[key]++
	return l.delays[min(l.failures[key], len(l.delays))-1]
}

func (l *listLimiter) Forget(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.failures, key)
}

func (l *listLimiter) NumRequeues(key string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failures[key]
}
