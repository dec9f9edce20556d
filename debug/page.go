package debug

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/wakeq/wakeq/queue"
)

var (
	//go:embed *.html
	templates embed.FS
	//go:embed page.css
	pageCSS string
)

// securityPolicy lets the page have its own style sheet, and nothing else.
var securityPolicy = func() string {
	sum := sha256.Sum256([]byte(pageCSS))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
}()

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"css":     func() template.CSS { return template.CSS(pageCSS) },
		"text":    visible,
		"legible": legible,
		"number":  grouped[int],
		"count":   grouped[int64],
		"length":  length,
		"seconds": func(s float64) string { return length(time.Duration(s * float64(time.Second))) },
		"stamp":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"percent": func(n, of int64) float64 { return max(100*float64(n)/float64(of), 1) },
		"heat":    heat,
		"tiles":   tiles,
		"link":    link,
		"plural":  plural,
	}).ParseFS(templates, "*.html"))
})

// A page is what the template sees.
type page struct {
	view
	Request request
	Names   []string
	Refusal string // why the request is bad
}

// JSON links to the same view as JSON.
func (p *page) JSON() string { return p.Request.with("format", "json").link() }

// First links to the first page of the list.
func (p *page) First() string { return p.Request.without("after", "before").link() }

// Unfiltered links to the same key or search in a queue, among all its keys.
func (p *page) Unfiltered(queue string) string {
	if p.Request.key != nil {
		return link(queue, "key", *p.Request.key)
	}
	return link(queue, "search", p.Request.Search)
}

// Similar links to a search for the last part of the key's text: its name, in any namespace.
func (p *page) Similar() string {
	return link(p.Queue, "search", p.Key.Key[strings.LastIndex(p.Key.Key, "/")+1:])
}

// Never reports whether t is the queue's "for ever".
func (p *page) Never(t time.Time) bool { return never(t, p.Now) }

// Until says how far ahead t is, as in "in 5m 10s".
func (p *page) Until(t time.Time) string {
	switch {
	case p.Never(t):
		return "never"
	case t.After(p.Now):
		return "in " + length(t.Sub(p.Now))
	}
	return "now"
}

// Age says how long ago t was, as in "5m 10s".
func (p *page) Age(t time.Time) string { return length(p.Now.Sub(t)) }

// A row gives a nested template one value, and the page that it is on.
type row struct {
	Page  *page
	Value any
}

// Row makes the argument of a nested template.
func (p *page) Row(value any) row { return row{p, value} }

// Grouped reports whether the overview has groups to show. Without Config.Group every
// key is in the group "", which is worth a row only if it is blocked.
func (p *page) Grouped() bool {
	groups := p.Overview.Groups
	return len(groups) > 1 || len(groups) == 1 && (groups[0].Name != "" || groups[0].Blocked != "")
}

// What the overview calls out, besides failing, hot and blocked keys.
const (
	longTime     = time.Minute // for a run, or for Ready keys to see none start
	spinningRuns = 30          // recent runs of one key
)

// findings is what is wrong with a queue.
type findings struct {
	Stalled         int // the keys that could start, if none has for long
	Stuck, Spinning *entry
	Any             bool
}

// Findings judges the overview.
func (p *page) Findings() (f findings) {
	o := p.Overview
	if !p.Paused && p.Now.Sub(p.QuietSince()) >= longTime {
		f.Stalled = o.Stats.Ready - o.Stats.Blocked
	}
	if len(o.Running) > 0 && p.Now.Sub(o.Running[0].RunningSince) >= longTime {
		f.Stuck = &o.Running[0]
	}
	if len(o.Busy) > 0 && o.Busy[0].RecentRuns >= spinningRuns {
		f.Spinning = &o.Busy[0]
	}
	f.Any = f != findings{} || o.Totals.Failing+o.Totals.Hot+o.Stats.Blocked+o.Totals.BlockedGroups > 0
	return f
}

// QuietSince returns the time since which no run is known to have started.
func (p *page) QuietSince() time.Time {
	if p.Overview.LastStart.IsZero() {
		return p.Overview.Since
	}
	return p.Overview.LastStart
}

// plural writes a count with the words for one or for many, as in "2 keys are".
func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return grouped(n) + " " + many
}

// link takes a queue's name, and then parameters' names and values in turn.
func link(queue string, parameters ...string) string {
	query := url.Values{"queue": {queue}}
	for i := 0; i+1 < len(parameters); i += 2 {
		query.Set(parameters[i], parameters[i+1])
	}
	return "?" + query.Encode()
}

// heat shades a span from 0 to 4, by its share of the fullest in its row.
func heat(n int, row []span) int {
	most := 1
	for _, s := range row {
		most = max(most, s.Count)
	}
	return (4*n + most - 1) / most
}

type tile struct {
	State string
	Count int
	Hint  string
}

func tiles(s queue.Stats) []tile {
	ready := "for a worker"
	if s.Paused {
		ready = "for Resume"
	} else if s.Blocked > 0 {
		ready = grouped(s.Blocked) + " of them blocked"
	}
	return []tile{
		{"Waiting", s.Waiting, "for a timer"},
		{"Held", s.Held, "behind a gate"},
		{"Ready", s.Ready, ready},
		{"Running", s.Running, "on a worker"},
		{"Dirty", s.Dirty, "running, and due again"},
	}
}
