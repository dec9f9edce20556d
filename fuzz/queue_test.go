package fuzz

import (
	"flag"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/wakeq/wakeq/queue"
)

var (
	scripts   = flag.Int("scripts", 512, "how many random scripts to compare with the model")
	firstSeed = flag.Int("seed", 0, "of the first of those scripts")
	shrink    = flag.Bool("shrink", true, "shorten a failing script before printing it")
)

// FuzzQueue compares the queue with the model, and checks the promises, after every
// call of a script.
func FuzzQueue(f *testing.F) {
	// Each worker is a process, whose goroutines only take turns and whose heap is tiny.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	for seed := range 16 {
		f.Add(randomBytes(seed * 17))
	}
	f.Fuzz(compare)
}

func TestRandomScriptsAgreeWithTheModel(t *testing.T) {
	for seed := range *scripts {
		compare(t, randomBytes(*firstSeed+seed))
	}
}

func compare(t *testing.T, data []byte) {
	if s, err := failure(t, data, nil); err != nil {
		t.Fatalf("%v\nTo replay it, save this as a .txt file in testdata/stories:\n\n%v", err, s)
	}
}

// improvise makes a script of any bytes, and plays it as it goes.
func improvise(t *testing.T, data []byte, sabotage func(*queue.Config[string])) (script, error) {
	g := newGenerator(data)
	return perform(t, g.config, sabotage, func(call func(op) (string, bool)) {
		g.call = call
		g.run()
	})
}

// failure improvises. If that fails, it takes lines out for as long as it still does.
func failure(t *testing.T, data []byte, sabotage func(*queue.Config[string])) (script, error) {
	s, err := improvise(t, data, sabotage)
	for before := len(s.ops) + 1; err != nil && *shrink && len(s.ops) < before; {
		before = len(s.ops)
		for n := (before + 1) / 2; n > 0; n /= 2 {
			for i := len(s.ops) - n; i >= 0; i -= n {
				shorter := script{s.config, slices.Concat(s.ops[:i], s.ops[i+n:])}
				if _, e := play(t, shorter, sabotage); e != nil {
					s, err = shorter, e
				}
			}
		}
	}
	return s, err
}
