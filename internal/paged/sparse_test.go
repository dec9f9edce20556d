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
					if got := s.Get(k); got != want[k] && got != 0 {
						t.Fatalf("step %d: Trim has made number %d %d", step, k, got)
					}
					want[k] = s.Get(k)
				}
			}
		}
		var used [pages]bool
		for _, k := range indexes {
			if got := s.Get(k); got != want[k] {
				t.Fatalf("step %d: number %d is %d, want %d", step, k, got, want[k])
			}
			near := s.near.Get(k % nearSize)
			used[k/PageSize] = used[k/PageSize] || want[k] != 0 && near != nearCell{want[k], k}
		}
		for page := range s.pages {
			if has := s.pages[page].cells != nil; has != used[page] {
				t.Fatalf("step %d: page %d has memory: %v, want %v", step, page, has, used[page])
			}
		}
	}
}

func TestAFewNumbersFarApartTakeNoPage(t *testing.T) {
	var s Sparse
	for i := range int32(nearSize) {
		s.Set(i*PageSize+i, 1)
	}
	if len(s.pages) > 0 {
		t.Errorf("%d numbers take %d pages", nearSize, len(s.pages))
	}
}
