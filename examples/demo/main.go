package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"text/tabwriter"
)

func main() {
	// controller-runtime's queue takes no clock, and synctest takes a *testing.T.
	everything := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(everything, []testing.InternalTest{{Name: "demo", F: func(t *testing.T) {
		if err := show(t, os.Stdout, liveDays(t)); err != nil {
			t.Fatal(err)
		}
		os.Exit(0) // before testing prints its verdict
	}}}, nil, nil)
}

const closing = `A reconciler that works out its nearest deadline from the object, and sets it again
at the end of every run, loses none on any of the three. With wakeq it need not.
`

// show plays every story on every contender, and writes the outcomes side by side, and then the days'.
func show(t *testing.T, w io.Writer, d days) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	writeOneLine(t, table)
	for _, c := range chapters {
		fmt.Fprintln(table, c.title)
		for _, who := range contenders {
			fmt.Fprint(table, "\t", who.name)
		}
		fmt.Fprintln(table)
		for _, s := range c.stories {
			columns := [][]string{strings.Split(s.label, "\n")}
			for _, who := range contenders {
				synctest.Test(t, func(*testing.T) { columns = append(columns, s.playOn(who)) })
			}
			writeRow(table, columns)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprint(table, closing, "\n")
	d.write(table)
	return table.Flush()
}

// writeRow writes cells of several lines next to each other.
func writeRow(w io.Writer, columns [][]string) {
	for i := 0; ; i++ {
		cells := make([]string, len(columns))
		for j, lines := range columns {
			if i < len(lines) {
				cells[j] = lines[i]
			}
		}
		if strings.Join(cells, "") == "" {
			return
		}
		fmt.Fprintf(w, "  %s\n", strings.Join(cells, "\t"))
	}
}
