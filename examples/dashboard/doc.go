// Dashboard gives some queues a bad day of made-up work, and serves their debug page
// and their metrics on 127.0.0.1. It needs no cluster.
//
// Among the deployments are one that triggers itself, one that loops on a short timer, a
// few that always fail, and one whose run never ends. One tenant is unreachable, one is
// over its quota, and one has been told to come back later. The queue of backups is
// paused.
//
// Three more are client-go controllers with only their import changed. The rollouts' handlers
// share their helpers. The routes loop slowly, and the releases' timeouts take every worker.
// The page shows all of these, within a minute or so.
//
// A manager of the kit serves a second page, on a port that is printed. Its controller sets itself off
// through a stand-in for an API server, and is slowed.
//
// Its tests drive the page in Chromium, also as the kit serves it from a real manager, and need the
// build tag e2e.
package main
