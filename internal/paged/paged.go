// Package paged has an array that grows and shrinks a page at a time, so that no
// call copies it and pointers into it stay valid. It imports only invariants.
package paged

import "github.com/wakeq/wakeq/internal/invariants"

// PageSize is the number of elements in a page.
const PageSize = 1024 >> (8 * invariants.Tiny)

// An Array is indexed from 0. The zero value is empty and ready to use.
type Array[T any] struct {
	pages []*[PageSize]T
}

// At returns element i, which must have been reserved.
func (a *Array[T]) At(i int32) *T {
	return &a.pages[uint32(i)/PageSize][uint32(i)%PageSize]
}

// Reserve returns element i, allocating its page if need be.
func (a *Array[T]) Reserve(i int32) *T {
	page := int(uint32(i) / PageSize)
	for page >= len(a.pages) {
		a.pages = append(a.pages, nil)
	}
	if a.pages[page] == nil {
		a.pages[page] = new([PageSize]T)
	}
	return &a.pages[page][uint32(i)%PageSize]
}

// Trim gives back the pages that the first n elements do not need. It spares
// one, so that a size that hovers at a page's edge does not allocate.
func (a *Array[T]) Trim(n int32) {
	if keep := int(uint32(n)/PageSize) + 2; keep < len(a.pages) {
		clear(a.pages[keep:])
		a.pages = a.pages[:keep]
	}
}
