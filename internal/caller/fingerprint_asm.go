//go:build (amd64 || arm64) && gc && !purego

package caller

// fingerprint hashes the return addresses of the goroutine's stack, along its frame pointers. That takes about
// 2ns a frame, where runtime.Callers takes 30 to 100. It reads nothing outside the goroutine's own
// stack, as the chain of a callback from C leads into frames that may keep no pointer.
func fingerprint() uint64
