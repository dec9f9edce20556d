// Package metrics is a Prometheus collector for what client-go's workqueue_* series
// do not show.
//
//	q := queue.New(queue.Config[string]{})
//	defer q.ShutDown()
//	registry := prometheus.NewRegistry() // or prometheus.DefaultRegisterer, or controller-runtime's
//
//	registry.MustRegister(metrics.NewCollector("deployments", q))
//
// [All] gives the same series to every named queue of package workqueue.
//
// Each series has the label "name", and none ever has a key or a group as a label.
//
//	wakeq_keys{state}                 keys that are waiting, held, ready, running or dirty
//	wakeq_gated_keys{gate}            keys with an event behind hold, debounce, throttle or backoff
//	wakeq_blocked_keys{cause}         Ready keys behind pause, group-pause, group-running, group-pace or slow
//	wakeq_paused                      1 from Pause until Resume
//	wakeq_hot_keys                    keys that have emptied their throttle's bucket
//	wakeq_runs_total{trigger}         runs, once under each trigger in their Reason
//	wakeq_hot_runs_total              runs that were Hot
//	wakeq_deadline_lateness_seconds   from a deadline to the run that serves it
//
// The file alerts.yaml beside it has alert rules on these.
//
// The package imports client_golang, package queue and internal/roster.
package metrics
