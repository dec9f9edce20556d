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

// The values of the parameter "show".
const (
	showFailing = "failing"
	showBusy    = "busy"
	showHot     = "hot"
	showBlocked = "blocked"
	showGroups  = "groups"
	showWaits   = "waits"
	showSlots   = "slots"
	showSlow    = "slow"
	showLoops   = "loops"
)

// The lists of every queue, and those that are empty unless it uses some feature or has some trouble.
var (
	shows        = []string{showFailing, showBusy, showHot, showBlocked, showGroups}
	featureShows = []string{showWaits, showSlots, showSlow, showLoops}
)

// A request is valid query parameters.
type request struct {
	Queue string
	json  bool

	key     *string // "" is a key too
	Find    *string // a search of every queue
	summary bool    // the queue's row of the index

	list          bool
	Search        string
	State         *queue.State
	Show          string
	Worst         bool
	Group         *string
	after, before *string
	limit         int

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
	case r.Find != nil && (r.Queue != "" || r.list || r.key != nil):
		return r, fmt.Errorf("find is %q, and must come without any parameter but format", *r.Find)
	case r.Queue == "" && (r.list || r.key != nil):
		return r, fmt.Errorf("queue is missing, and must be one of %q", queues)
	case r.list && r.key != nil:
		return r, fmt.Errorf("key is %q, and must come without search, state, after and limit, or any other parameter of a list", *r.key)
	case r.after != nil && r.before != nil:
		return r, fmt.Errorf("before is %q, and must come without after", *r.before)
	case (r.Show == showGroups || r.Show == showSlots) && (r.State != nil || r.Group != nil || r.Worst):
		return r, fmt.Errorf("show is %q, and must come without state and group, and in the order of the text", r.Show)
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
	case "find":
		r.Find = &value
	case "order":
		r.list, r.Worst = true, value == "worst"
		return must(r.Worst || value == "text", "text or worst")
	case "after":
		r.list, r.after = true, &value
	case "before":
		r.list, r.before = true, &value
	case "group":
		r.list, r.Group = true, &value
	case "show":
		r.list, r.Show = true, value
		return must(slices.Contains(shows, value) || slices.Contains(featureShows, value), "one of %v or of %v", shows, featureShows)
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
		return fmt.Errorf("the parameter %q is unknown: there are queue, key, find, search, state, show, group, order, after, before, limit and format", name)
	}
	return nil
}

// with returns r with one parameter changed, for link.
func (r request) with(name, value string) request {
	r = r.without()
	r.query.Set(name, value)
	return r
}

// without returns r without some parameters, for link.
func (r request) without(names ...string) request {
	r.query = maps.Clone(r.query)
	for _, name := range names {
		r.query.Del(name)
	}
	return r
}

// link returns r's parameters as a relative URL.
func (r request) link() string {
	if r.Queue != "" && !r.query.Has("queue") {
		r = r.with("queue", r.Queue)
	}
	return "?" + r.query.Encode()
}
