package debug

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"runtime"
	"slices"

	"github.com/wakeq/wakeq/internal/caller"
)

// An asker is a place in the program that has asked for a run.
type asker struct {
	Trigger string `json:"trigger"`
	frame          // the handler; it is zero for the stacks that there was no room for

	Through []frame `json:"through,omitzero"` // the helpers between it and the queue, the outermost first
	From    []frame `json:"from,omitzero"`    // its own nearest callers
}

type frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// Name is the function without its package's path.
func (f frame) Name() string { return path.Base(f.Function) }

// Place is the file's name and the line.
func (f frame) Place() string { return fmt.Sprint(path.Base(f.File), ":", f.Line) }

// An askerCount is the runs that one asker has asked for.
type askerCount struct {
	asker
	Count int64 `json:"count"`
}

// maxFrom is how many of a handler's callers are shown.
const maxFrom = 2

var (
	// informer matches the functions that call an event handler, and plumbing any that only start a goroutine or a loop.
	informer = regexp.MustCompile(`^k8s\.io/client-go/tools/cache\.`)
	plumbing = regexp.MustCompile(informer.String() + `|^(runtime|sync|testing|testing/synctest|k8s\.io/apimachinery/pkg/util/wait)\.`)
	// A function that only passes a key on mostly has "queue" in its name, or has no name.
	helper, closure = regexp.MustCompile(`(?i)queue[^.]*$`), regexp.MustCompile(`\.func[\d.]+$`)
)

// askerOf picks the handler from a stack: the function that an informer has called, or else the nearest that is no helper.
func askerOf(stack []runtime.Frame) (a asker) {
	var frames []frame
	handler := -1
	for i, f := range stack {
		if i > 0 && plumbing.MatchString(f.Function) {
			if informer.MatchString(f.Function) {
				handler = i - 1
			}
			break
		}
		frames = append(frames, frame{f.Function, f.File, f.Line})
	}
	if len(frames) == 0 {
		return a
	}
	if handler < 0 {
		handler = slices.IndexFunc(frames, func(f frame) bool { return !helper.MatchString(f.Name()) && !closure.MatchString(f.Name()) })
	}
	if handler < 0 {
		handler = max(slices.IndexFunc(frames, func(f frame) bool { return !helper.MatchString(f.Name()) }), 0)
	}
	a.frame, a.Through = frames[handler], append(a.Through, frames[:handler]...)
	slices.Reverse(a.Through)
	a.From = append(a.From, frames[handler+1:min(handler+1+maxFrom, len(frames))]...)
	return a
}

// asker resolves a note, once for each request.
func (s *scan[K]) asker(n caller.Note) asker {
	a, ok := s.resolved[n]
	if !ok {
		a = askerOf(n.By.Frames())
		a.Trigger = s.q.Triggers()[n.Trigger]
		s.resolved[n] = a
	}
	return a
}

// text is the same for stacks that differ only in what is not shown.
func (a asker) text() string { return fmt.Sprint(a.Trigger, a.frame, a.Through, a.From) }

func (s *scan[K]) askers(notes caller.Notes) (all []asker) {
	for _, n := range notes {
		if n.By == 0 {
			break
		}
		a := s.asker(n)
		if !slices.ContainsFunc(all, func(other asker) bool { return other.text() == a.text() }) {
			all = append(all, a)
		}
	}
	return all
}

// countAskers counts a run under each who has asked for it. It needs mu.
func (r *recorder[K]) countAskers(notes caller.Notes) {
	for _, n := range notes {
		if n.By != 0 {
			r.byCaller[n]++
		}
	}
}

// maxAskers is how many the overview counts the runs of.
const maxAskers = 100

// runsByCaller returns the askers of the most runs.
func (s *scan[K]) runsByCaller() []askerCount {
	s.mu.Lock()
	counts := maps.Clone(s.byCaller)
	s.mu.Unlock()
	merged := map[string]askerCount{}
	for n, count := range counts {
		a := s.asker(n)
		merged[a.text()] = askerCount{a, merged[a.text()].Count + count}
	}
	all := []askerCount{}
	for _, text := range slices.Sorted(maps.Keys(merged)) {
		all = append(all, merged[text])
	}
	slices.SortStableFunc(all, func(a, b askerCount) int { return cmp.Compare(b.Count, a.Count) })
	return all[:min(len(all), maxAskers)]
}
