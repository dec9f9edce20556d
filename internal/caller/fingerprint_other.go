//go:build !(amd64 || arm64) || !gc || purego

package caller

import (
	"math/bits"
	"runtime"
)

// fingerprint hashes the return addresses of the goroutine's stack.
func fingerprint() (sum uint64) {
	var pcs [32]uintptr
	for skip, n := 2, len(pcs); n == len(pcs); skip += n {
		n = runtime.Callers(skip, pcs[:])
		for _, pc := range pcs[:n] {
			sum = (bits.RotateLeft64(sum, 29) ^ uint64(pc)) * 0x9e3779b97f4a7c15
		}
	}
	return sum
}
