package debug_test

import (
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/ratelimit"
)

// field returns the values at the paths in the JSON for the parameters, as fmt prints
// them. In a path, "*" is each element of an array. A time is shown as from now.
func (r rig[K]) field(parameters string, paths ...string) string {
	r.t.Helper()
	r.page(parameters)
	var root any
	if err := json.Unmarshal(get(r.h, "?queue=q&format=json&"+parameters).Body.Bytes(), &root); err != nil {
		r.t.Fatal(err)
	}
	var walk func(v any, path []string) any
	walk = func(v any, path []string) any {
		if len(path) == 0 {
			if at, err := time.Parse(time.RFC3339Nano, fmt.Sprint(v)); err == nil {
				return at.Sub(r.Now())
			}
			return v
		}
		if path[0] != "*" {
			object, _ := v.(map[string]any)
			return walk(object[path[0]], path[1:])
		}
		if v == nil {
			return nil
		}
		all := []any{}
		for _, element := range v.([]any) {
			all = append(all, walk(element, path[1:]))
		}
		return all
	}
	var values []string
	for _, path := range paths {
		values = append(values, fmt.Sprint(walk(root, strings.Split(path, "."))))
	}
	return strings.Join(values, " ")
}

var tags = regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`)

// says checks that the page for the parameters has each phrase, between its tags.
func (r rig[K]) says(parameters string, phrases ...string) {
	r.t.Helper()
	text := strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(r.page(parameters), ""))), " ")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.t.Errorf("%s: no %q in %s", parameters, phrase, text)
		}
	}
}

// fail runs key for a second, and ends the run with err.
func (r rig[K]) fail(key K, err error) {
	r.Get()
	r.clock.Step(time.Second)
	r.Finish(key, err)
}

func namespace(key string) string { return strings.Split(key, "/")[0] }

func retryAfter(d time.Duration) ratelimit.Limiter[string] {
	return ratelimit.FastSlow[string](d, d, 0)
}

// scaled returns n, or a quarter of it under -short, where the race detector and the self-checks make all ten times as slow.
func scaled(n uint64) uint64 {
	if testing.Short() {
		return n / 4
	}
	return n
}
