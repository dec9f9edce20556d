package fuzz

import (
	"flag"
	"slices"
	"testing"
)

var scripts = flag.Int("scripts", 256, "how many random scripts to compare with the model")

// FuzzQueue compares the queue with the model, and checks the promises, after every
// call of a script.
func FuzzQueue(f *testing.F) {
	for seed := range 16 {
		f.Add(randomBytes(seed * 17))
	}
	f.Fuzz(compare)
}

func TestRandomScriptsAgreeWithTheModel(t *testing.T) {
	for seed := range *scripts {
		compare(t, randomBytes(seed))
	}
}

func compare(t *testing.T, data []byte) {
	s := generate(data)
	fails := func(s script) error {
		_, err := play(t, s, nil)
		return err
	}
	if played, err := play(t, s, nil); err != nil {
		s, err = shrink(script{s.config, s.ops[:played]}, err, fails)
		t.Fatalf("%v\nTo replay it, save this as a .txt file in testdata/stories:\n\n%v", err, s)
	}
}

// shrink takes lines out of a script that has failed with err, as long as it still fails.
func shrink(s script, err error, fails func(script) error) (script, error) {
	for before := len(s.ops) + 1; len(s.ops) < before; {
		before = len(s.ops)
		for n := (before + 1) / 2; n > 0; n /= 2 {
			for i := len(s.ops) - n; i >= 0; i -= n {
				shorter := script{s.config, slices.Concat(s.ops[:i], s.ops[i+n:])}
				if e := fails(shorter); e != nil {
					s, err = shorter, e
				}
			}
		}
	}
	return s, err
}
