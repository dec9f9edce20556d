// Package recipes has only tests: they run the code of docs/recipes.md, and check that
// every Go snippet in the docs is compiled somewhere and that every link leads somewhere.
package recipes
