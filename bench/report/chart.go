package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// chart draws wakeq's speed on the production workload, as a multiple of each peer's.
func chart(r results) string {
	const width, left, top, rowHeight, panelHeight = 760, 140, 62, 24, 116
	ratio := func(s swap, n int) float64 { return median(r.speedUps(s.work, s.keys, n, s.peer)) }
	most := 1.0
	for _, s := range swaps {
		for _, n := range sizes {
			if v := ratio(s, n); !math.IsNaN(v) {
				most = max(most, v)
			}
		}
	}
	scale, bottom := (width-left-70)/most, top+panelHeight*len(swaps)-10
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }

	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328" role="img">`, width, bottom+16)
	add(`<rect width="100%%" height="100%%" rx="8" fill="#fff"/>`)
	add(`<text x="16" y="28" font-size="16" font-weight="600">How many times as fast wakeq is in a controller with its metrics on</text>`)
	for i, s := range swaps {
		colour, y := [...]string{"#0969da", "#0969da", "#8250df"}[i], top+i*panelHeight
		add(`<text x="%d" y="%d" font-weight="600" fill="%s">%s</text>`, left, y, colour, html.EscapeString(s.title))
		for j, n := range sizes {
			v, y := ratio(s, n), y+10+j*rowHeight
			add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+13, keys(n))
			add(`<rect x="%d" y="%d" width="%.1f" height="18" fill="%s"/>`, left, y, v*scale, colour)
			add(`<text x="%.1f" y="%d">%s</text>`, left+max(v, 1)*scale+6, y+13, number(v))
		}
		add(`<path d="M%.1f %dv%d" stroke="#1f2328" stroke-dasharray="3 3"/>`, left+scale, y+6, rowHeight*len(sizes)+4)
	}
	add(`<text x="%.1f" y="%d" font-size="11" fill="#59636e">1 = the same speed</text>`, left+scale-3, bottom)
	add(`</svg>`)
	return svg.String()
}
