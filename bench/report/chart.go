package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// A panel is the bars of one comparison, for each number of keys.
type panel struct {
	title, colour           string
	work, keys, queue, peer string
	sizes                   []int
}

var panels = []panel{
	{"The one line: a whole manager, against stock", "#0969da", "Manager", request, "manager", "stock", managerSizes},
	{"The swap: the queue alone, with metrics and fresh keys, against client-go", "#8250df", "ProductionFresh", "string", wakeq, clientGo, sizes},
}

// chart draws wakeq's speed on each route, as a multiple of the peer's.
func chart(r results) string {
	const width, left, top, rowHeight, panelHeight = 760, 140, 62, 24, 116
	ratio := func(p panel, n int) float64 {
		return median(ratios(r[series{p.work, p.keys, n, p.peer, "ns/op"}], r[series{p.work, p.keys, n, p.queue, "ns/op"}]))
	}
	most := 1.0
	for _, p := range panels {
		for _, n := range p.sizes {
			if v := ratio(p, n); !math.IsNaN(v) {
				most = max(most, v)
			}
		}
	}
	scale, bottom := (width-left-70)/most, top+panelHeight*len(panels)-10
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }

	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328" role="img">`, width, bottom+16)
	add(`<rect width="100%%" height="100%%" rx="8" fill="#fff"/>`)
	add(`<text x="16" y="28" font-size="16" font-weight="600">How many times as fast wakeq is, in processor time</text>`)
	for i, p := range panels {
		y := top + i*panelHeight
		add(`<text x="%d" y="%d" font-weight="600" fill="%s">%s</text>`, left, y, p.colour, html.EscapeString(p.title))
		for j, n := range p.sizes {
			v, y := ratio(p, n), y+10+j*rowHeight
			add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+13, keys(n))
			add(`<rect x="%d" y="%d" width="%.1f" height="18" fill="%s"/>`, left, y, v*scale, p.colour)
			add(`<text x="%.1f" y="%d">%s</text>`, left+max(v, 1)*scale+6, y+13, number(v))
		}
		add(`<path d="M%.1f %dv%d" stroke="#1f2328" stroke-dasharray="3 3"/>`, left+scale, y+6, rowHeight*len(p.sizes)+4)
	}
	add(`<text x="%.1f" y="%d" font-size="11" fill="#59636e">1 = the same speed</text>`, left+scale-3, bottom)
	add(`</svg>`)
	return svg.String()
}
