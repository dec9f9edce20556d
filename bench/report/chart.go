package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// chart draws wakeq's speed as a multiple of each peer's, in a panel for each.
func chart(r results) string {
	const width, labels, panel, top, rowHeight = 880, 270, 305, 70, 24
	bottom := top + rowHeight*len(workloads)
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }

	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328" role="img">`, width, bottom+30)
	add(`<rect width="100%%" height="100%%" rx="8" fill="#fff"/>`)
	add(`<text x="16" y="28" font-size="16" font-weight="600">How many times as fast wakeq is, at 1,000,000 keys</text>`)
	for i, w := range workloads {
		add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, labels-10, top+i*rowHeight+16, html.EscapeString(w.title))
	}
	for p, peer := range []struct{ name, colour string }{{clientGo, "#0969da"}, {runtime, "#8250df"}} {
		ratios, most := make([]float64, len(workloads)), 1.0
		for i, w := range workloads {
			if v := median(r.speedUps(w.name, "string", million, peer.name)); !math.IsNaN(v) {
				ratios[i], most = v, max(most, v)
			}
		}
		left, scale := float64(labels+p*panel), (panel-60)/most
		add(`<text x="%.0f" y="%d" font-weight="600" fill="%s">%s: geometric mean %s</text>`,
			left, top-10, peer.colour, peer.name, number(r.overall("string", million, peer.name)))
		for i, v := range ratios {
			y := top + i*rowHeight
			add(`<rect x="%.0f" y="%d" width="%.1f" height="16" fill="%s"/>`, left, y+4, v*scale, peer.colour)
			add(`<text x="%.1f" y="%d">%s</text>`, left+max(v, 1)*scale+5, y+16, number(v))
		}
		add(`<path d="M%.1f %dV%d" stroke="#1f2328" stroke-dasharray="3 3"/>`, left+scale, top, bottom+6)
		add(`<text x="%.1f" y="%d" font-size="11" fill="#59636e">1 = the same speed</text>`, left+scale-3, bottom+19)
	}
	add(`</svg>`)
	return svg.String()
}
