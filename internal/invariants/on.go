//go:build invariants

package invariants

// Tiny is 1 under the tag and otherwise 0, for use in constant sizes.
const Tiny = 1
