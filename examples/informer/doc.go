// Informer is an ordinary client-go controller, with an informer, a lister and a
// rate-limiting queue. One import line in controller.go is all that it changes.
//
// It makes temporary copies. A ConfigMap with the annotation example.com/copy-from
// is given the data of the ConfigMap that this names, and is deleted a fixed time
// after its creation.
//
// The event handler sets that deadline, once. On client-go's queue the retry of a
// failed copy would erase it, and the ConfigMap would stay.
//
//	go run . -namespace demo -lifetime 1m
package main
