package debug_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

func ExampleHandler() {
	q, mux := queue.New(queue.Config[string]{}), http.NewServeMux()
	page := new(debug.Handler)
	debug.Register(page, "deployments", q, debug.Options[string]{History: 10_000})
	mux.Handle("/debug/wakeq", page)
	mux.Handle("/debug/wakeq/", page)
	log.Fatal(http.ListenAndServe("127.0.0.1:8080", mux))
}

func Example() {
	q, mux := queue.New(queue.Config[string]{}), http.NewServeMux()
	defer q.ShutDown()

	page := new(debug.Handler)
	debug.Register(page, "deployments", q, debug.Options[string]{History: 10_000})
	mux.Handle("/debug/wakeq", page)
	mux.Handle("/debug/wakeq/", page)

	q.Trigger("secrets").Add("default/web")
	key, _ := q.Get()
	q.Done(key)

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/debug/wakeq?queue=deployments&key=default/web&format=json", nil))
	var answer struct {
		Key struct{ LastRun struct{ Reason []string } }
	}
	_ = json.NewDecoder(w.Body).Decode(&answer)
	fmt.Println("it last ran for", answer.Key.LastRun.Reason)
	// Output: it last ran for [secrets]
}

func ExampleOptions_withoutErrors() {
	q, page := queue.New(queue.Config[string]{}), new(debug.Handler)
	defer q.ShutDown()

	options := debug.Options[string]{FormatError: func(error) string { return "" }}
	debug.Register(page, "deployments", q, options)

	q.Add("default/web")
	key, _ := q.Get()
	q.Finish(key, errors.New("the password hunter2 is wrong"))

	w := httptest.NewRecorder()
	page.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?queue=deployments&key=default/web&format=json", nil))
	var answer struct {
		Key struct {
			Failing struct {
				Runs  int
				Error string
			}
		}
	}
	_ = json.NewDecoder(w.Body).Decode(&answer)
	fmt.Printf("%+v\n", answer.Key.Failing)
	// Output: {Runs:1 Error:}
}
