package debug

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wakeq/wakeq/queue"
)

var (
	//go:embed page.html
	pageHTML string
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
	return template.Must(template.New("").Funcs(template.FuncMap{
		"css":     func() template.CSS { return template.CSS(pageCSS) },
		"text":    visible,
		"number":  grouped[int],
		"count":   grouped[int64],
		"length":  length,
		"seconds": func(s float64) string { return length(time.Duration(s * float64(time.Second))) },
		"stamp":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"percent": func(n, of int64) float64 { return max(100*float64(n)/float64(of), 1) },
		"heat":    heat,
		"tiles":   tiles,
		"link":    link,
	}).Parse(pageHTML))
})

// A page is what the template sees.
type page struct {
	view
	Request request
	Names   []string
}

func render(w io.Writer, v view, r request, names []string) error {
	return pageTemplate().Execute(w, &page{v, r, names})
}

// JSON links to the same view as JSON.
func (p *page) JSON() string { return p.Request.with("format", "json") }

// When says how far t is from now, as in "in 5m 10s" or "3s ago".
func (p *page) When(t time.Time) string {
	if t.After(p.Now) {
		return "in " + length(t.Sub(p.Now))
	}
	return length(p.Now.Sub(t)) + " ago"
}

// link takes a queue's name, and then parameters' names and values in turn.
func link(queue string, parameters ...string) string {
	query := url.Values{"queue": {queue}}
	for i := 0; i+1 < len(parameters); i += 2 {
		query.Set(parameters[i], parameters[i+1])
	}
	return "?" + query.Encode()
}

// visible quotes s if a reader could not otherwise see all of it.
func visible(s string) string {
	if quoted := strconv.Quote(s); s == "" || s != strings.TrimSpace(s) || quoted != `"`+s+`"` {
		return quoted
	}
	return s
}

// grouped writes a count as 1,234,567.
func grouped[N int | int64](n N) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

// length writes a duration with at most two units.
func length(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(big, small time.Duration, bigName, smallName string) string {
		if rest := d % big / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", d/big, bigName, rest, smallName)
		}
		return fmt.Sprintf("%d%s", d/big, bigName)
	}
	switch {
	case d >= day:
		return two(day, time.Hour, "d", "h")
	case d >= time.Hour:
		return two(time.Hour, time.Minute, "h", "m")
	case d >= time.Minute:
		return two(time.Minute, time.Second, "m", "s")
	case d >= time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	case d >= time.Millisecond:
		return d.Truncate(time.Millisecond).String()
	}
	return "<1ms"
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
	return []tile{
		{"Waiting", s.Waiting, "for a timer"},
		{"Held", s.Held, "behind a gate"},
		{"Ready", s.Ready, "for a worker"},
		{"Running", s.Running - s.Dirty, "on a worker"},
		{"Dirty", s.Dirty, "running, and due again"},
	}
}
