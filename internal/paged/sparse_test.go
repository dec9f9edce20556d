package paged

import (
	"math/rand/v2"
	"testing"
)

func TestASparseIsAnArrayWithNoBlankPages(t *testing.T) {
	const pages, places = 6, 3 // few, so that pages often empty
	random := rand.New(rand.NewPCG(1, 2))
	var indexes []int32
	for page := range int32(pages) {
		indexes = append(indexes, page*PageSize, page*PageSize+1, page*PageSize+PageSize-1)
	}
	var s Sparse
	want := map[int32]int64{}
	for step := range 20_000 {
		i, j := indexes[random.IntN(pages*places)], indexes[random.IntN(pages*places)]
		switch op := random.IntN(100); {
		case op < 80:
			v := []int64{0, 0, 0, -1, int64(step)}[random.IntN(5)]
			s.Set(i, v)
			want[i] = v
		case op < 99 && i != j:
			s.Move(i, j)
			want[i], want[j] = 0, want[i]
		default:
			s.Trim(i)
			for k := range want {
				if k/PageSize >= i/PageSize+2 {
					want[k] = 0
				}
			}
		}
		var used [pages]bool
		for _, k := range indexes {
			if got := s.Get(k); got != want[k] {
				t.Fatalf("step %d: number %d is %d, want %d", step, k, got, want[k])
			}
			used[k/PageSize] = used[k/PageSize] || want[k] != 0
		}
		for page := 1; page < len(s.pages); page++ {
			if has := s.pages[page].cells != nil; has != used[page] {
				t.Fatalf("step %d: page %d has memory: %v, want %v", step, page, has, used[page])
			}
		}
	}
}
