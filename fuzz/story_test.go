package fuzz

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// TestStories plays each script in testdata/stories, with all of FuzzQueue's checks.
func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/stories/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no stories: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s, err := parseScript(string(text))
			if err != nil || len(s.ops) == 0 {
				t.Fatalf("%s has no calls to make: %v", file, err)
			}
			if played, err := play(t, s, nil); err != nil {
				t.Fatalf("%s:%d: %v", file, s.ops[played-1].line, err)
			}
		})
	}
}

func TestAStoryWithAWrongAnswerFails(t *testing.T) {
	s, err := parseScript("add pod\nnext -> pod retry\nlen")
	if err != nil {
		t.Fatal(err)
	}
	if played, err := play(t, s, nil); err == nil || played != 2 {
		t.Errorf("stopped after %d calls with %v", played, err)
	}
}

// A fastClock is a clock that gains a tenth.
type fastClock struct{ queue.Clock }

func (c fastClock) Now() time.Time {
	now := c.Clock.Now()
	return now.Add(now.Sub(epoch) / 10)
}

func TestAQueueThatBreaksARuleFailsAndItsScriptReplays(t *testing.T) {
	type cfg = queue.Config[string]
	for name, sabotage := range map[string]func(*cfg){
		"a fast clock":    func(c *cfg) { c.Clock = fastClock{c.Clock} },
		"no debounce":     func(c *cfg) { c.Debounce.Quiet = 0 },
		"no throttle":     func(c *cfg) { c.Throttle.ObserveOnly = true },
		"no backoff":      func(c *cfg) { c.BackoffEvents = false },
		"no Replace":      func(c *cfg) { c.Policy = nil },
		"no groups":       func(c *cfg) { c.Group, c.GroupLimits = nil, nil },
		"no pace":         func(c *cfg) { c.Pace = nil },
		"no Observe":      func(c *cfg) { c.Observe = nil },
		"no Limiter":      func(c *cfg) { c.Limiter = nil },
		"more jitter":     func(c *cfg) { c.Jitter = 1 },
		"no limits":       func(c *cfg) { c.GroupLimits = nil },
		"no gated timers": func(c *cfg) { c.GatedTimers = nil },
		"no interrupts":   func(c *cfg) { c.Interrupts = nil },
		"no RetryPolicy":  func(c *cfg) { c.RetryPolicy = queue.Earliest },
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range 256 {
				s, err := failure(t, randomBytes((255-seed)&^4), sabotage) // with no jitter, which a script does not replay
				if err == nil {
					continue
				}
				if s, err = parseScript(s.String()); err != nil {
					t.Fatal(err)
				}
				if _, err := play(t, s, sabotage); err == nil {
					t.Errorf("this does not fail again:\n%v", s)
				}
				return
			}
			t.Error("no script failed")
		})
	}
}
