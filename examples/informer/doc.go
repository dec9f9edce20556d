// Informer is an ordinary client-go controller, with an informer, a lister and a
// rate-limiting queue. One import line in controller.go is all that it changes.
//
// It makes temporary copies. A ConfigMap with the annotation example.com/copy-from
// is given the data of the ConfigMap that this names, and is deleted a fixed time
// after its creation. Nothing is copied while its Namespace has the annotation
// example.com/frozen.
//
// The event handler sets that deadline, once. On client-go's queue the retry of a
// failed copy would erase it, and the ConfigMap would stay.
//
// A few lines of main.go serve the debug page and the series on 127.0.0.1. The page says
// which handler has asked for each run, such as that of the Namespaces at each resync.
//
//	go run . -namespace demo -lifetime 1m
package main
