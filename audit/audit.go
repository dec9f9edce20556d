package audit

import (
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/internal/shadow"
)

// A Report gathers the findings of any number of audited queues, as text for people to
// read. The zero value is ready for use, by any goroutine. Do not copy it.
type Report shadow.Set

// NewQueue is client-go's NewTypedRateLimitingQueueWithConfig, with an audit in report.
// It starts no goroutine of its own, and follows at most 100,000 keys at one time.
// It panics if report or limiter is nil.
func NewQueue[K comparable](report *Report, limiter workqueue.TypedRateLimiter[K], config workqueue.TypedRateLimitingQueueConfig[K]) workqueue.TypedRateLimitingInterface[K] {
	switch {
	case report == nil:
		panic("audit: NewQueue's report is nil")
	case limiter == nil:
		panic("audit: NewQueue's limiter is nil")
	}
	tracker := shadow.New[K](shadow.Config{Name: config.Name, FIFO: true, Clock: config.Clock})
	(*shadow.Set)(report).Add(tracker)
	limiter = shadow.Limiter[K]{TypedRateLimiter: limiter, Tracker: tracker}
	return watch(workqueue.NewTypedRateLimitingQueueWithConfig(limiter, config), tracker)
}

// String returns the findings so far, with a section for each queue. The wording may change.
func (r *Report) String() string {
	var sections []string
	for _, s := range (*shadow.Set)(r).Summaries() {
		sections = append(sections, section(s))
	}
	if sections == nil {
		return "No queue is being audited yet. A controller makes its queue when it starts, which may be only on the leader.\n"
	}
	return strings.Join(sections, "\n")
}

// ServeHTTP answers any request with [Report.String], as plain text. That names keys, so
// serve it only where the metrics are served.
func (r *Report) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, r.String()) // the client has gone
}
