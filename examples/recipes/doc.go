// Package recipes has only tests: they run the code of docs/recipes.md, and check that
// every Go snippet in the docs is compiled somewhere and that every link leads somewhere.
//
// The files with snippets have the build constraint go1.25, the oldest Go that wakeq
// supports, so that go vet rejects anything newer.
package recipes
