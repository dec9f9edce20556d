// Package debug serves a read-only page, and the same as JSON, that says what is wrong
// with a queue: which keys fail and why, which spin, which runs are stuck, and what keeps
// a key from running. For one key it says why it ran, who asked for that, and when it runs next.
//
//	q, mux := queue.New(queue.Config[string]{}), http.NewServeMux()
//	page := new(debug.Handler)
//	debug.Register(page, "deployments", q, debug.Options[string]{History: 10_000})
//	mux.Handle("/debug/wakeq", page)
//	mux.Handle("/debug/wakeq/", page)
//	log.Fatal(http.ListenAndServe("127.0.0.1:8080", mux))
//
// [RegisterAll] shows every named queue of package workqueue, with no change to their controllers.
//
// The page shows the names of objects and the text of errors, and checks no credentials:
// put it behind the same protection as pprof. It loads nothing from elsewhere and has
// no JavaScript.
//
// The package imports only the standard library, queue, slots and wakeq's internal packages.
package debug
