package fuzz

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
)

// A script is a Config and the calls to make on a queue that has it.
type script struct {
	config config
	ops    []op
}

// An op is one line of a script.
type op struct {
	verb     string
	trigger  string
	key      string
	group    string
	priority int
	count    int
	d        time.Duration
	replace  bool
	failed   bool // finish with an error
	ranked   bool // finish with a priority

	want string // the expected answer, if any
	line int
}

// grammar gives each verb's arguments. Those in brackets may be left out.
var grammar = map[string][]string{
	"add":               {"KEY"},
	"addafter":          {"KEY", "DURATION"},
	"addratelimited":    {"KEY"},
	"forget":            {"KEY"},
	"numrequeues":       {"KEY"},
	"done":              {"KEY"},
	"len":               nil,
	"shutdown":          nil,
	"shutdownwithdrain": nil,
	"shuttingdown":      nil,

	"event":   {"TRIGGER", "KEY"},
	"after":   {"TRIGGER", "KEY", "DURATION", "[replace]"},
	"at":      {"TRIGGER", "KEY", "DURATION", "[replace]"},
	"every":   {"TRIGGER", "KEY", "DURATION"},
	"cancel":  {"TRIGGER", "KEY"},
	"hold":    {"KEY", "DURATION"},
	"remove":  {"KEY"},
	"next":    nil,
	"finish":  {"KEY", "[error]", "[PRIORITY]"},
	"drain":   nil,
	"explain": {"KEY"},
	"all":     nil,
	"stats":   nil,
	"measure": nil, // starts it, or stops it

	"pause":        nil,
	"resume":       nil,
	"pausegroup":   {"GROUP", "DURATION"},
	"pauseatleast": {"GROUP", "DURATION"},
	"retryafter":   {"KEY", "DURATION"}, // finish, with an error that carries the delay
	"setcap":       {"GROUP", "COUNT"},  // changes what GroupLimits answers, and calls RefreshLimits
	"groups":       nil,
	"trynext":      nil,
	"await":        {"KEY"},
	"awaitall":     nil,
	"context":      {"KEY"},

	"step":     {"DURATION"},
	"move":     {"KEY", "GROUP"}, // changes what Config.Group answers
	"setpace":  {"GROUP", "DURATION"},
	"giveup":   nil, // ends the context of the oldest await, awaitall or drain that is waiting
	"outcomes": nil, // of each await, awaitall, drain, shutdownwithdrain and context
	"draining": nil, // how many calls of drain and shutdownwithdrain are blocked
}

// endsRun reports whether o ends its key's run, if there is one.
func (o op) endsRun() bool { return o.verb == "done" || o.verb == "finish" || o.verb == "retryafter" }

// noGroup is how a script spells the group "".
const noGroup = "-"

func parseOp(text string) (o op, err error) {
	call, want, expects := strings.Cut(text, "->")
	words := strings.Fields(call)
	o.want = strings.Join(strings.Fields(want), " ")
	if len(words) == 0 || expects && o.want == "" {
		return o, errors.New("want a call before -> and an answer after it")
	}
	o.verb, words = words[0], words[1:]
	o.failed = o.verb == "retryafter"
	params, ok := grammar[o.verb]
	if !ok {
		return o, fmt.Errorf("unknown verb %q", o.verb)
	}
	usage := fmt.Errorf("want %s", strings.Join(append([]string{o.verb}, params...), " "))
	if len(words) > len(params) || len(words) < len(params) && params[len(words)][0] != '[' {
		return o, usage
	}
	for i, word := range words {
		switch params[i] {
		case "KEY":
			o.key = word
		case "GROUP":
			if word != noGroup {
				o.group = word
			}
		case "TRIGGER":
			var priority string
			if o.trigger, priority, ok = strings.Cut(word, ":"); ok {
				o.priority, err = strconv.Atoi(priority)
			}
			ok = o.trigger != ""
		case "DURATION":
			o.d, err = parseDuration(word)
		case "COUNT":
			o.count, err = strconv.Atoi(word)
		case "[replace]":
			o.replace, ok = true, word == "replace"
		case "[error]":
			o.failed, ok = true, word == "error"
		case "[PRIORITY]":
			o.ranked = true
			o.priority, err = strconv.Atoi(word)
		}
		if err != nil || !ok {
			return o, fmt.Errorf("bad word %q: %w", word, usage)
		}
	}
	return o, nil
}

func (o op) String() string {
	words := []string{o.verb}
	for _, param := range grammar[o.verb] {
		switch {
		case param == "KEY":
			words = append(words, o.key)
		case param == "GROUP":
			words = append(words, cmp.Or(o.group, noGroup))
		case param == "TRIGGER" && o.priority != 0:
			words = append(words, o.trigger+":"+strconv.Itoa(o.priority))
		case param == "TRIGGER":
			words = append(words, o.trigger)
		case param == "DURATION":
			words = append(words, formatDuration(o.d))
		case param == "COUNT":
			words = append(words, strconv.Itoa(o.count))
		case param == "[replace]" && o.replace:
			words = append(words, "replace")
		case param == "[error]" && o.failed:
			words = append(words, "error")
		case param == "[PRIORITY]" && o.ranked:
			words = append(words, strconv.Itoa(o.priority))
		}
	}
	if o.want == "" {
		return strings.Join(words, " ")
	}
	return fmt.Sprintf("%-15s -> %s", strings.Join(words, " "), o.want)
}

func parseDuration(word string) (time.Duration, error) {
	if word == "never" {
		return model.Never, nil
	}
	return time.ParseDuration(word)
}

func formatDuration(d time.Duration) string {
	s := d.String()
	switch {
	case d == model.Never:
		return "never"
	case strings.HasSuffix(s, "h0m0s"):
		return strings.TrimSuffix(s, "0m0s")
	case strings.HasSuffix(s, "m0s"):
		return strings.TrimSuffix(s, "0s")
	}
	return s
}

type numberedLine struct {
	number int
	text   string
}

func parseScript(text string) (s script, err error) {
	var lines []numberedLine
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, numberedLine{i + 1, line})
		}
	}
	if len(lines) > 0 && strings.Fields(lines[0].text)[0] == "config" {
		if s.config, err = parseConfig(strings.Fields(lines[0].text)[1:]); err != nil {
			return s, fmt.Errorf("line %d: %w", lines[0].number, err)
		}
		lines = lines[1:]
	}
	s.ops, err = parseBlock(lines, "$")
	return s, err
}

// parseBlock unrolls each "repeat N" up to its "end". In the lines between them, $
// stands for the round of the innermost, from 1.
func parseBlock(lines []numberedLine, round string) (ops []op, err error) {
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		count, repeats := strings.CutPrefix(line.text, "repeat ")
		if !repeats {
			o, err := parseOp(strings.ReplaceAll(line.text, "$", round))
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", line.number, err)
			}
			o.line = line.number
			ops = append(ops, o)
			continue
		}
		first, depth := i+1, 1
		for depth > 0 && i+1 < len(lines) {
			if i++; lines[i].text == "end" {
				depth--
			} else if strings.HasPrefix(lines[i].text, "repeat ") {
				depth++
			}
		}
		n, err := strconv.Atoi(strings.TrimSpace(count))
		if err != nil || n < 1 || depth > 0 {
			return nil, fmt.Errorf("line %d: want repeat COUNT, from 1, and later end", line.number)
		}
		for r := range n {
			body, err := parseBlock(lines[first:i], strconv.Itoa(r+1))
			if err != nil {
				return nil, err
			}
			ops = append(ops, body...)
		}
	}
	return ops, nil
}

func (s script) String() string {
	var b strings.Builder
	fmt.Fprintln(&b, &s.config)
	for _, o := range s.ops {
		fmt.Fprintln(&b, o)
	}
	return b.String()
}

func TestAPrintedScriptParsesToItself(t *testing.T) {
	for seed := range 64 {
		s, _ := improvise(t, randomBytes(seed), nil)
		back, err := parseScript(s.String())
		if err != nil {
			t.Fatalf("%v in\n%v", err, s)
		}
		for i := range back.ops {
			back.ops[i].line = 0
		}
		if fmt.Sprintf("%#v", back.config) != fmt.Sprintf("%#v", s.config) || !slices.Equal(back.ops, s.ops) {
			t.Fatalf("%v\nparses to\n%v", s, back)
		}
	}
}

func TestABadScriptIsRefusedWithItsLine(t *testing.T) {
	for _, line := range []string{
		"ad pod", "add", "add pod now", "step soon", "after t pod 1s earliest", "event t:high pod", "event :1 pod",
		"finish pod 3", "next ->", "-> pod", "end", "repeat 2", "repeat 0\nend", "config fast", "config pace=1s",
		"config debounce=1s/x", "config backoff=false", "config cap=a", "config grouppace=a:1s", "config grouppace=a:pace",
		"config cap=a:1", "pausegroup a",
	} {
		if _, err := parseScript("# A comment.\n" + line); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%q: got the error %v", line, err)
		}
	}
}
