// Package paged has an array that grows and shrinks a page at a time, so that no
// call copies more than a page of it. Of wakeq it imports only invariants.
package paged

import (
	"slices"

	"github.com/wakeq/wakeq/internal/invariants"
)

const (
	// PageSize is the number of elements in a page.
	PageSize = 1024 >> (8 * invariants.Tiny)
	// firstSize is what the first page starts with. It doubles until it is whole.
	firstSize = 4 >> (2 * invariants.Tiny)
)

// An Array is indexed from 0. A page takes memory only once an element of it has
// been reserved. The zero value is empty and ready to use.
//
// A pointer to an element is valid until the next call of Reserve or Trim.
type Array[T any] struct {
	pages [][]T
}

// At returns element i, which must have been reserved.
func (a *Array[T]) At(i int32) *T {
	return &a.pages[uint32(i)/PageSize][uint32(i)%PageSize]
}

// Get returns element i, or the zero value if it has not been reserved.
func (a *Array[T]) Get(i int32) (v T) {
	if page := int(uint32(i) / PageSize); page < len(a.pages) {
		if p, j := a.pages[page], int(uint32(i)%PageSize); j < len(p) {
			return p[j]
		}
	}
	return v
}

// Reserve returns element i, making room for it if need be.
func (a *Array[T]) Reserve(i int32) *T {
	page, j := int(uint32(i)/PageSize), int(uint32(i)%PageSize)
	if page >= len(a.pages) || j >= len(a.pages[page]) {
		a.grow(page, j)
	}
	return &a.pages[page][j]
}

func (a *Array[T]) grow(page, j int) {
	for page >= len(a.pages) {
		a.pages = append(a.pages, nil)
	}
	size := PageSize
	for page == 0 && size/2 > j && size > firstSize {
		size /= 2
	}
	grown := make([]T, size)
	copy(grown, a.pages[page])
	a.pages[page] = grown
}

// Move moves an element and leaves the zero value. It reserves nothing for a zero that is not there.
func Move[T comparable](a *Array[T], from, to int32) {
	var zero T
	if v := a.Get(from); v != zero {
		*a.At(from) = zero
		*a.Reserve(to) = v
	} else if a.Get(to) != zero {
		*a.At(to) = zero
	}
}

// Trim gives back the pages that the first n elements do not need. It spares
// one, so that a size that hovers at a page's edge does not allocate.
func (a *Array[T]) Trim(n int32) { a.pages = trim(a.pages, n) }

func trim[P any](pages []P, n int32) []P {
	if keep := int(uint32(n)/PageSize) + 2; keep < len(pages) {
		clear(pages[keep:])
		if pages = pages[:keep]; cap(pages) > 8*keep {
			return slices.Clone(pages)
		}
	}
	return pages
}

// A Slab is an Array with no gaps: deleting an element moves the last into its place.
type Slab[T any] struct {
	Array[T]
	len int32
}

// Len returns the number of elements.
func (s *Slab[T]) Len() int32 { return s.len }

// Append adds v, and returns its index.
func (s *Slab[T]) Append(v T) int32 {
	*s.Reserve(s.len) = v
	s.len++
	return s.len - 1
}

// Delete removes element i. It reports whether another has moved there, from the
// index that Len now returns.
func (s *Slab[T]) Delete(i int32) (moved bool) {
	s.len--
	*s.At(i) = *s.At(s.len)
	s.Trim(s.len)
	return i != s.len
}
