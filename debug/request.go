package debug

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wakeq/wakeq/queue"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
)

var states = []queue.State{queue.Idle, queue.Waiting, queue.Held, queue.Ready, queue.Running, queue.Dirty}

// A request is valid query parameters.
type request struct {
	Queue string
	json  bool

	key *string // "" is a key too

	list   bool
	Search string
	State  *queue.State
	after  *string
	limit  int

	query url.Values
}

func parse(rawQuery string, queues []string) (request, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return request{}, fmt.Errorf("the query is malformed: %w", err)
	}
	r := request{limit: defaultLimit, query: query}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if len(query[name]) > 1 {
			return r, fmt.Errorf("the parameter %q is given %d times", name, len(query[name]))
		}
		if err := r.set(name, query.Get(name), queues); err != nil {
			return r, err
		}
	}
	switch {
	case r.Queue == "" && (r.list || r.key != nil):
		return r, fmt.Errorf("queue is missing, and must be one of %q", queues)
	case r.list && r.key != nil:
		return r, fmt.Errorf("key is %q, and must come without search, state, after and limit", *r.key)
	}
	return r, nil
}

func (r *request) set(name, value string, queues []string) (err error) {
	must := func(ok bool, format string, args ...any) error {
		if ok {
			return nil
		}
		return fmt.Errorf("%s is %q, and must be %s", name, value, fmt.Sprintf(format, args...))
	}
	switch name {
	case "queue":
		r.Queue = value
		return must(slices.Contains(queues, value), "one of %q", queues)
	case "format":
		r.json = value == "json"
		return must(r.json || value == "html", "html or json")
	case "key":
		r.key = &value
	case "search":
		r.list, r.Search = true, value
	case "after":
		r.list, r.after = true, &value
	case "state":
		i := slices.IndexFunc(states, func(s queue.State) bool { return strings.EqualFold(s.String(), value) })
		if r.list = true; i >= 0 {
			r.State = &states[i]
		}
		return must(i >= 0, "one of %v", states)
	case "limit":
		r.list = true
		r.limit, err = strconv.Atoi(value)
		return must(err == nil && r.limit >= 1 && r.limit <= maxLimit, "a number from 1 to %d", maxLimit)
	default:
		return fmt.Errorf("the parameter %q is unknown: there are queue, key, search, state, after, limit and format", name)
	}
	return nil
}

// with returns the request as a relative URL, with one parameter changed.
func (r request) with(name, value string) string {
	query := maps.Clone(r.query)
	if query.Set(name, value); r.Queue != "" {
		query.Set("queue", r.Queue)
	}
	return "?" + query.Encode()
}
