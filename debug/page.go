package debug

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/url"
	"slices"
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
		"brief":   func(s string) string { return legible(clipMiddle(s, briefLength)) },
		"number":  grouped[int],
		"count":   grouped[int64],
		"length":  length,
		"seconds": seconds,
		"stamp":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"percent": func(n, of int64) float64 { return max(100*float64(n)/float64(of), 1) },
		"heat":    heat,
		"tiles":   tiles,
		"link":    link,
		"dec":     func(n int) int { return n - 1 },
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

// SlowRun says how long the run was that has made a key slow.
func (p *page) SlowRun(d *detail) string {
	took := d.LastTook
	if !d.RunningSince.IsZero() {
		took = max(took, p.Now.Sub(d.RunningSince).Seconds())
	}
	if took < p.Slow.After {
		return "at least " + seconds(p.Slow.After) // the record of it has gone
	}
	return seconds(took)
}

// A part gives a nested template one value, and the page that it is on.
type part struct {
	Page  *page
	Value any
}

// Row makes the argument of a nested template.
func (p *page) Row(value any) part { return part{p, value} }

// Grouped reports whether the overview has groups to show. Without Config.Group every
// key is in the group "", which is worth a row only if it is blocked.
func (p *page) Grouped() bool {
	groups := p.Overview.Groups
	return len(groups) > 1 || len(groups) == 1 && (groups[0].Name != "" || groups[0].Blocked != "")
}

// Title says what the page is about, the most particular first, as a tab shows only the start.
func (p *page) Title() string {
	var parts []string
	switch r := p.Request; {
	case p.Key != nil:
		parts = append(parts, visible(p.Key.Key))
	case r.Find != nil:
		parts = append(parts, visible(*r.Find))
	case r.Search != "":
		parts = append(parts, visible(r.Search))
	case r.Group != nil:
		parts = append(parts, visible(*r.Group))
	case r.Show != "":
		parts = append(parts, r.Show)
	case r.State != nil:
		parts = append(parts, r.State.String())
	}
	if p.Queue != "" {
		parts = append(parts, visible(p.Queue))
	}
	return strings.Join(append(parts, "wakeq"), " · ")
}

// maxTabs is how many queues' names fit at the top of a page.
const maxTabs = 6

// Crowded reports whether the queues' names would push the page's answer out of sight.
func (p *page) Crowded() bool { return len(p.Names) > maxTabs }

// WorstFirst returns the index's queues in the order in which they need a look.
func (p *page) WorstFirst() []summary {
	return slices.SortedStableFunc(slices.Values(p.Queues), func(a, b summary) int { return compareFindings(a.Findings, b.Findings) })
}

// Troubled counts the index's queues that have a finding.
func (p *page) Troubled() (n int) {
	for _, q := range p.Queues {
		n += min(len(q.Findings), 1)
	}
	return n
}

// Of returns a page for the nested templates of one of several queues.
func (p *page) Of(queue string, now time.Time) *page {
	return &page{view: view{Queue: queue, Now: now}}
}

// Part returns a page for the nested templates of one queue's part of a search.
func (p *page) Part(v view) *page { return &page{view: v} }

// verdictLines is how many of a queue's findings the index has room for.
const verdictLines = 4

// Verdict returns the findings that the index shows.
func (s summary) Verdict() []finding { return s.Findings[:min(len(s.Findings), verdictLines)] }

// Rest counts the others, and each loop that they have no room to name.
func (s summary) Rest() (n int) {
	for _, f := range s.Findings[len(s.Verdict()):] {
		if f.Kind == "loops" {
			n += f.Count
		} else {
			n++
		}
	}
	return n
}

// Gated reports whether a gate keeps something of e's back.
func (e entry) Gated() bool {
	state := e.Status.State
	return e.Status.Gate != "" && (state == queue.Held || state == queue.Running && e.Status.Pending != queue.Reason{})
}

// InLine reports whether e waits for slots that have not been set aside for it yet.
func (e entry) InLine() bool { return e.Slots != nil && !e.Slots.Held && !e.Slots.SetAside }

// Waits reports whether an object or a slot will wake e.
func (e entry) Waits() bool { return len(e.Objects) > 0 || e.InLine() }

// Alone makes a table of g.
func (g *group) Alone() []group { return []group{*g} }

// Unlisted counts the places that s has no room for.
func (s *slot) Unlisted() int { return s.Held - len(s.Holders) + s.Kept - len(s.KeptFor) }

// Spinning reports whether a loop is fast enough to be told by its recent runs.
func (f finding) Spinning() bool {
	return f.Count >= spinningRuns || f.Restless == nil && f.Loop == nil
}

// Unnamed counts the slow keys that f has no room for.
func (f finding) Unnamed() int { return f.SlowKeys - len(f.Culprits) }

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
