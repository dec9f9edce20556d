package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A table is Markdown.
type table struct{ strings.Builder }

func newTable(columns ...string) *table {
	t := new(table)
	t.row(columns...)
	t.WriteString("|---" + strings.Repeat("|--:", len(columns)-1) + "|\n")
	return t
}

func (t *table) row(cells ...string) { t.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

// number shows one decimal below 100, and a dash for what was not measured.
func number(v float64) string {
	switch {
	case math.IsNaN(v):
		return "–"
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	digits := fmt.Sprintf("%.0f", v)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func spread(ratios []float64) string {
	if len(ratios) == 0 {
		return number(math.NaN())
	}
	if len(ratios) == 1 {
		return "**" + number(ratios[0]) + "**"
	}
	return fmt.Sprintf("**%s** (%s–%s)", number(median(ratios)), number(slices.Min(ratios)), number(slices.Max(ratios)))
}

// fill puts each table between its pair of comments in page.
func fill(page string, tables map[string]*table) (string, error) {
	for name, t := range tables {
		open, end := "<!-- "+name+" -->\n", "<!-- /"+name+" -->"
		before, rest, opened := strings.Cut(page, open)
		_, after, ended := strings.Cut(rest, end)
		if !opened || !ended {
			return "", fmt.Errorf("no %q and %q to put a table between", open, end)
		}
		page = before + open + t.String() + end + after
	}
	return page, nil
}
