package debug

import (
	"slices"
	"strings"
)

// A pager keeps one page, in the order of their text, of however many items it is offered.
// A page is named by the text that it follows or precedes, and not by its number, so no
// item that stays is skipped while others come and go.
type pager[T any] struct {
	r     request
	text  func(T) string
	page  top[T]
	total int
	past  int // the items on the other side of r.after or r.before
}

func newPager[T any](r request, text func(T) string) *pager[T] {
	direction := 1
	if r.before != nil {
		direction = -1
	}
	compare := func(a, b T) int { return direction * strings.Compare(text(a), text(b)) }
	return &pager[T]{r: r, text: text, page: top[T]{limit: r.limit, compare: compare}}
}

func (p *pager[T]) offer(item T) {
	p.total++
	if text := p.text(item); p.r.after != nil && text <= *p.r.after || p.r.before != nil && text >= *p.r.before {
		p.past++
	} else {
		p.page.offer(item)
	}
}

func (p *pager[T]) result() ([]T, paging) {
	items := append([]T{}, p.page.sorted()...)
	where := paging{Matches: p.total, Offset: p.past}
	if p.r.before != nil {
		slices.Reverse(items)
		where.Offset = p.total - p.past - len(items)
	}
	if len(items) == 0 {
		return items, where
	}
	where.First, where.Last = where.Offset+1, where.Offset+len(items)
	if where.First > 1 {
		where.Previous = p.r.without("after").with("before", p.text(items[0])).link()
	}
	if where.Last < p.total {
		where.Next = p.r.without("before").with("after", p.text(items[len(items)-1])).link()
	}
	return items, where
}
