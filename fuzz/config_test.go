package fuzz

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// A config is the first line of a script.
type config struct {
	delays    []time.Duration // of a key's retries; nil is the default Limiter
	replace   string          // AddAfter replaces for keys with this prefix
	debounce  queue.Debounce
	throttle  queue.Throttle
	backoff   bool
	jitter    float64
	paceEvery time.Duration
	paceBurst int
	group     bool // by what precedes the key's slash
	observe   bool

	// The checks after each call are calls too, and might hide what a queue has put
	// off. With quiet they wait until the end, but for a Len after each step. With
	// lazy that goes too, so overdue alarms pile up and the order of hand-outs is open.
	quiet, lazy bool
}

func (c *config) flags() map[string]*bool {
	return map[string]*bool{
		"observeonly": &c.throttle.ObserveOnly, "backoff": &c.backoff, "group": &c.group,
		"observe": &c.observe, "quiet": &c.quiet, "lazy": &c.lazy,
	}
}

func parseConfig(words []string) (c config, err error) {
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		first, second, _ := strings.Cut(value, "/")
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
		case name == "pace":
			c.paceEvery, err = parseDuration(first)
			c.paceBurst, err2 = strconv.Atoi(second)
		case name == "jitter":
			c.jitter, err = strconv.ParseFloat(value, 64)
		default:
			err = errors.New("no such setting")
		}
		if err := errors.Join(err, err2); err != nil {
			return c, fmt.Errorf("config %s: %w", word, err)
		}
	}
	return c, nil
}

func (c config) String() string {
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
	w.add(c.paceBurst > 0, "pace=%s/%d", formatDuration(c.paceEvery), c.paceBurst)
	w.add(c.group, "group")
	w.add(c.observe, "observe")
	w.add(c.quiet, "quiet")
	w.add(c.lazy, "lazy")
	return w.String()
}

func (c config) replaces(key string) bool {
	return c.replace != "" && strings.HasPrefix(key, c.replace)
}

func namespace(key string) string {
	return key[:max(strings.IndexByte(key, '/'), 0)]
}

func (c config) forModel() model.Config {
	cfg := model.Config{
		Delays: c.delays, Replace: c.replaces, Debounce: c.debounce, Throttle: c.throttle, BackoffEvents: c.backoff,
	}
	if c.group {
		cfg.Group = namespace
	}
	if c.paceBurst > 0 {
		cfg.Pace = rate.NewLimiter(rate.Every(c.paceEvery), c.paceBurst)
	}
	return cfg
}

func (c config) forQueue(clock queue.Clock) queue.Config[string] {
	m := c.forModel()
	cfg := queue.Config[string]{
		Clock: clock, Debounce: c.debounce, Throttle: c.throttle, BackoffEvents: c.backoff, Jitter: c.jitter,
		Pace: m.Pace, Group: m.Group,
	}
	if c.delays != nil {
		cfg.Limiter = &listLimiter{delays: c.delays, failures: map[string]int{}}
	}
	if c.replace != "" {
		cfg.Policy = func(key string) queue.Policy { return policy(c.replaces(key)) }
	}
	return cfg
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
