package audit

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/wakeq/wakeq/internal/shadow"
)

var causes = [shadow.Causes]string{
	shadow.ByError:          "an error",
	shadow.ByRateLimit:      "a rate-limited add",
	shadow.ByEmptyResult:    "an empty Result",
	shadow.ByNearerDeadline: "a nearer deadline",
	shadow.ByEvent:          "an event",
}

// section writes the findings for one queue, the verdict first.
func section(s shadow.Summary) string {
	var b strings.Builder
	stock, swap := "controller-runtime's priority queue", "wakeq's package workqueue"
	if s.FIFO {
		stock = "client-go's queue"
	}
	if s.Kit {
		swap = "the kit"
	}
	fmt.Fprintf(&b, "Queue %q: %s, compared with %s\n", s.Name, stock, swap)
	fmt.Fprintf(&b, "Watched for %v and %s", round(s.Watched), count(s.Runs, "run"))
	if s.ShutDown {
		b.WriteString(", until it shut down")
	}
	b.WriteString(".\n\n")

	var lost int64
	for _, loss := range s.Lost {
		lost += loss.Deadlines
	}
	switch {
	case s.Runs == 0 && lost == 0:
		b.WriteString("No data: the queue has made no run.\n")
	case lost == 0 && s.SavedRuns > 0:
		fmt.Fprintf(&b, "No deadline was lost. Apart from loops, the swap would have made %s.\n", extraRuns(s.ExtraRuns))
	case lost == 0 && s.Crowding.For > 0:
		fmt.Fprintf(&b, "No deadline was lost. The swap would have made %s.\n", extraRuns(s.ExtraRuns))
	case lost == 0:
		fmt.Fprintf(&b, "No deadline was lost: so far the swap gains nothing here. It would have made %s.\n", extraRuns(s.ExtraRuns))
	default:
		fmt.Fprintf(&b, "The swap would have kept %s, and made %s.\n", count(lost, "lost deadline"), extraRuns(s.ExtraRuns))
	}
	if s.SavedRuns > 0 {
		fmt.Fprintf(&b, "It would have saved %s by making the empty echoes of loops wait. The log names their objects.\n", count(s.SavedRuns, "run"))
	}
	if lost > 0 {
		losses(&b, s)
		examples(&b, s)
	}
	crowding(&b, s)
	notes(&b, s)
	return b.String()
}

func losses(b *strings.Builder, s shadow.Summary) {
	rows := []string{"LOST TO\tDEADLINES\tRAN LATE\tON AVERAGE BY\tAT MOST BY\tNO RUN SINCE"}
	for cause, loss := range s.Lost {
		if loss.Deadlines == 0 {
			continue
		}
		mean, most := "-", "-"
		if loss.RanLate > 0 {
			mean = round(time.Duration(loss.LateSeconds / float64(loss.RanLate) * float64(time.Second))).String()
			most = round(loss.Latest).String()
		}
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%s\t%s\t%d", causes[cause], loss.Deadlines, loss.RanLate, mean, most, loss.Deadlines-loss.RanLate))
	}
	table(b, rows)
}

func examples(b *strings.Builder, s shadow.Summary) {
	rows := []string{"EXAMPLE\tLOST TO\tWAS DUE\tNEXT RUN"}
	for cause, loss := range s.Lost {
		for _, e := range loss.Examples {
			next := fmt.Sprintf("none in %v", round(e.Late))
			if e.RanLate {
				next = fmt.Sprintf("%v late", round(e.Late))
			}
			// 317 characters are the longest namespace, a slash and the longest name.
			rows = append(rows, fmt.Sprintf("%.317q\t%s\t%s\t%s", e.Key, causes[cause], e.Due.UTC().Format(time.RFC3339), next))
		}
	}
	table(b, rows)
}

func crowding(b *strings.Builder, s shadow.Summary) {
	c := s.Crowding
	if c.For == 0 {
		return
	}
	fmt.Fprintf(b, "\nFor %v, every worker was in a run of %v or more while other keys waited. ", round(c.For), s.SlowAfter)
	if s.Workers == 1 {
		b.WriteString("Isolation adds no worker to a controller that has only one: raise MaxConcurrentReconciles first.\n")
	} else {
		fmt.Fprintf(b, "Isolation would add %s to the %d, for keys that are not slow.\n", count(int64(shadow.ExtraWorkers(s.Workers)), "worker"), s.Workers)
	}
	rows := []string{"SLOW KEY\tRUNS\tHELD A WORKER FOR"}
	for _, k := range c.Keys {
		rows = append(rows, fmt.Sprintf("%.317q\t%d\t%v", k.Key, k.Runs, round(k.Held)))
	}
	table(b, rows)
	if more := c.SlowKeys - len(c.Keys); more > 0 {
		fmt.Fprintf(b, "And %s.\n", count(int64(more), "more key"))
	}
}

func notes(b *strings.Builder, s shadow.Summary) {
	var lines []string
	if s.Slight > 0 {
		lines = append(lines, fmt.Sprintf("Late by less than a second, and not counted as lost: %s.", count(s.Slight, "deadline")))
	}
	if s.SetAgain > 0 {
		lines = append(lines, fmt.Sprintf("Dropped, but set again in time: %s.", count(s.SetAgain, "deadline")))
	}
	if s.Dropped > 0 {
		lines = append(lines, fmt.Sprintf("Dropped, and not yet due: %s.", count(s.Dropped, "deadline")))
	}
	if s.Skipped > 0 {
		lines = append(lines, fmt.Sprintf("These counts are partial: the audit follows %d keys at one time, and left out %s on others.",
			shadow.MaxKeys, count(s.Skipped, "call")))
	}
	if lines != nil {
		fmt.Fprintf(b, "\n%s\n", strings.Join(lines, "\n"))
	}
}

func table(b *strings.Builder, rows []string) {
	b.WriteString("\n")
	w := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	// A Builder takes every write.
	_, _ = fmt.Fprintln(w, strings.Join(rows, "\n"))
	_ = w.Flush()
}

func extraRuns(n int64) string {
	switch {
	case n > 0:
		return count(n, "more run")
	case n < 0:
		return count(-n, "run") + " fewer"
	}
	return "the same number of runs"
}

func count(n int64, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func round(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}
