// Dashboard keeps two queues busy with made-up work, and serves their debug page and
// their metrics on 127.0.0.1. It needs no cluster.
//
// Among its keys are one that triggers itself, a few that always fail, one whose run
// never ends, and one that runs more often than its resync. The page shows which.
//
// Its test drives the page in Chromium, and needs the build tag e2e.
package main
