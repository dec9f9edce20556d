package main

import (
	"fmt"
	"io"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const dayTitle = `6. A bad day for 50 tenants on 16 workers: 5 hang, one is over its quota, one is banned, and one key loops.
   Each queue has a cap of 2 runs a tenant, a pace, a pause and a throttle. wakeq has its own. The other
   two have them built into the worker loop, which takes a key and puts it back if it may not start.`

// A column is how one controller fared.
type column struct {
	name       string
	quiet, bad outcome
}

// days are the columns of the day's table.
type days struct{ clientGo, controllerRuntime, wakeq, unguarded column }

// liveDays plays a quiet and a bad day on each controller, all at once, each in a bubble of its own.
func liveDays(t *testing.T) (d days) {
	var wg sync.WaitGroup
	both := func(result *column, name string, c controller) {
		result.name = name
		for bad, o := range map[bool]*outcome{false: &result.quiet, true: &result.bad} {
			wg.Go(func() {
				t.Run(name, func(t *testing.T) { synctest.Test(t, func(*testing.T) { *o = live(c, bad) }) })
			})
		}
	}
	both(&d.clientGo, "client-go", guarded(newClientGo))
	both(&d.controllerRuntime, "controller-runtime", guarded(newControllerRuntime))
	both(&d.wakeq, "wakeq", onWakeq)
	both(&d.unguarded, "client-go, unguarded", unguarded(newClientGo))
	wg.Wait()
	return d
}

func (d days) write(table io.Writer) {
	fmt.Fprintln(table, dayTitle)
	row := func(label string, cell func(column) string) {
		fmt.Fprint(table, "  ", label)
		for _, c := range []column{d.clientGo, d.controllerRuntime, d.wakeq, d.unguarded} {
			fmt.Fprint(table, "\t", cell(c))
		}
		fmt.Fprintln(table)
	}
	row("", func(c column) string { return c.name })
	row("healthy p99, event to run", func(c column) string { return c.bad.p99.Round(time.Millisecond).String() })
	row("  on a quiet day", func(c column) string { return c.quiet.p99.Round(time.Millisecond).String() })
	row("healthy polls on time", func(c column) string { return percent(c.bad.pollsOnTime, c.bad.polls) })
	row("calls over quota", func(c column) string { return strconv.Itoa(c.bad.overQuota) })
	row("calls during the ban", func(c column) string { return strconv.Itoa(c.bad.inBan) })
	row("runs", func(c column) string { return strconv.Itoa(c.bad.runs) })
}

// percent rounds down, so that only all of them is 100.00%.
func percent(part, whole int) string {
	return fmt.Sprintf("%.2f%%", float64(int64(part)*10000/int64(whole))/100)
}
