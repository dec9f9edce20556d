package main

import (
	"fmt"
	"io"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/queue"
)

const dayTitle = `6. A bad day for 50 tenants on 16 workers: 20 hang, as do 3 objects of a healthy one, one is over its quota,
   one is banned, and one key loops. Each queue has a cap of 2 runs a tenant, a pace, a pause and a throttle.
   wakeq has its own, two further workers, and Slow{After: 5s, Running: 16}. The other two have the four
   built into the worker loop, which takes a key and puts it back if it may not start.`

// A column is how one controller fared.
type column struct {
	name                string
	quiet, bad, allSlow outcome
}

// days are the columns of the day's table.
type days struct{ clientGo, controllerRuntime, wakeq, withoutSlow, unguarded column }

// liveDays plays each kind of day on each controller, all at once, each in a bubble of its own.
func liveDays(t *testing.T) (d days) {
	var wg sync.WaitGroup
	play := func(result *column, name string, c controller) {
		result.name = name
		for w, o := range map[weather]*outcome{quiet: &result.quiet, bad: &result.bad, allSlow: &result.allSlow} {
			wg.Go(func() {
				t.Run(name, func(t *testing.T) { synctest.Test(t, func(*testing.T) { *o = live(c, w) }) })
			})
		}
	}
	play(&d.clientGo, "client-go", guarded(newClientGo))
	play(&d.controllerRuntime, "controller-runtime", guarded(newControllerRuntime))
	play(&d.wakeq, "wakeq", onWakeq(isolation))
	play(&d.withoutSlow, "wakeq, no Slow", onWakeq(queue.Slow{}))
	play(&d.unguarded, "client-go, unguarded", unguarded(newClientGo))
	wg.Wait()
	return d
}

func (d days) write(table io.Writer) {
	fmt.Fprintln(table, dayTitle)
	row := func(label string, cell func(column) string) {
		fmt.Fprint(table, "  ", label)
		for _, c := range []column{d.clientGo, d.controllerRuntime, d.wakeq, d.withoutSlow, d.unguarded} {
			fmt.Fprint(table, "\t", cell(c))
		}
		fmt.Fprintln(table)
	}
	row("", func(c column) string { return c.name })
	row("healthy p99, event to run", func(c column) string { return wait(c.bad.p99) })
	row("  in the first 30m of trouble", func(c column) string { return wait(c.bad.p99Learning) })
	row("  beside the 3 objects", func(c column) string { return wait(c.bad.p99Mixed) })
	row("  on a quiet day", func(c column) string { return wait(c.quiet.p99) })
	row("healthy polls on time", func(c column) string { return percent(c.bad.pollsOnTime, c.bad.polls) })
	row("calls over quota", func(c column) string { return strconv.Itoa(c.bad.overQuota) })
	row("calls during the ban", func(c column) string { return strconv.Itoa(c.bad.inBan) })
	row("runs", func(c column) string { return strconv.Itoa(c.bad.runs) })
	row("calls on a day when all take 40s", func(c column) string { return strconv.Itoa(c.allSlow.calls) })
}

func wait(d time.Duration) string {
	if d > 10*time.Second {
		d = d.Round(time.Second)
	}
	return d.Round(time.Millisecond).String()
}

// percent rounds down, so that only all of them is 100.00%.
func percent(part, whole int) string {
	return fmt.Sprintf("%.2f%%", float64(int64(part)*10000/int64(whole))/100)
}
