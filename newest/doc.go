// Package newest tests what only the newest client-go has. It is a module of its own, as
// that version needs a newer Go than the rest. Run it with make newest, which also puts
// the root module's tests on the version in this go.mod.
package newest
