package caller

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// An ID stands for a stack, for the life of the process. The zero value is none.
type ID uint16

// Others stands for every stack that came after MaxStacks different ones.
const Others ID = 1

// MaxStacks bounds the interned stacks.
const MaxStacks = 4096

// A stack is the nearest frames that are not wakeq's. Eight reach an informer's handler through several helpers.
type stack [8]uintptr

var interned struct {
	sync.Mutex
	ids    map[stack]ID
	stacks []stack // of the IDs after Others
}

// seen leads from the fingerprint of a whole stack to its ID, with no lock. A word has the
// fingerprint's high 48 bits above the ID. A fingerprint has two places, and evicts another if both are taken.
var seen [4 * MaxStacks]atomic.Uint64

const idMask = 1<<16 - 1

// Here returns the ID of its own stack. It allocates nothing for one that it has seen.
func Here() ID {
	sum := fingerprint()
	sum ^= sum >> 32
	first := sum % uint64(len(seen))
	for _, i := range [...]uint64{first, first ^ 1} {
		if word := seen[i].Load(); word != 0 && word&^idMask == sum&^idMask {
			return ID(word)
		}
	}
	id := intern(unwind())
	if seen[first].Load() != 0 {
		first ^= 1
	}
	seen[first].Store(sum&^idMask | uint64(id))
	return id
}

func unwind() (s stack) {
	var pcs [2 * len(s)]uintptr
	for skip := 1; ; skip += len(s) {
		n := runtime.Callers(skip, pcs[:])
		i := slices.IndexFunc(pcs[:min(n, len(s))], func(pc uintptr) bool { return !isOwn(pc) })
		if i >= 0 || n <= len(s) {
			// Above the user's frames may come the library's again, as when Run has called a reconciler.
			theirs := pcs[max(i, 0):n]
			if own := slices.IndexFunc(theirs, isOwn); own > 0 {
				theirs = theirs[:own]
			}
			copy(s[:], theirs)
			return s
		}
	}
}

func intern(s stack) ID {
	interned.Lock()
	defer interned.Unlock()
	if id, ok := interned.ids[s]; ok {
		return id
	}
	if len(interned.stacks) == MaxStacks {
		return Others
	}
	if interned.ids == nil {
		interned.ids = map[stack]ID{}
	}
	interned.stacks = append(interned.stacks, s)
	interned.ids[s] = Others + ID(len(interned.stacks))
	return interned.ids[s]
}

// module is wakeq's path, with a slash at its end.
var module = strings.TrimSuffix(reflect.TypeFor[ID]().PkgPath(), "internal/caller")

// isOwn reports whether a return address is in the library. Its tests and examples are users of it.
func isOwn(pc uintptr) bool {
	f := runtime.FuncForPC(pc - 1)
	name, inModule := strings.CutPrefix(f.Name(), module)
	if !inModule || strings.HasPrefix(name, "examples/") {
		return false
	}
	file, _ := f.FileLine(pc - 1)
	return !strings.HasSuffix(file, "_test.go")
}

// Frames resolves the stack, the nearest frame first. Others has none.
func (id ID) Frames() (all []runtime.Frame) {
	if id <= Others {
		return nil
	}
	interned.Lock()
	s := interned.stacks[id-Others-1]
	interned.Unlock()
	frames := runtime.CallersFrames(slices.DeleteFunc(s[:], func(pc uintptr) bool { return pc == 0 }))
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		all = append(all, f)
	}
	return all
}
