package queue_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// Giving memory back moves the last records to the first slots, which a walk has passed.
func TestAWalkYieldsAllThatStayWhileMostOthersLeave(t *testing.T) {
	const n, staying = 5000, 100
	q := queue.New(config{Group: tenant})
	for i := range n {
		q.Add(strconv.Itoa(i) + "/a")
	}
	seen := map[string]int{}
	for key := range q.All() {
		if seen[key]++; len(seen) == 200 {
			for i := range n - staying {
				q.Remove(strconv.Itoa(i) + "/a")
			}
		}
	}
	for i := n - staying; i < n; i++ {
		want(t, "the times that a key was yielded", seen[strconv.Itoa(i)+"/a"], 1)
	}

	q = queue.New(config{Group: tenant})
	for i := range n {
		q.PauseGroup(strconv.Itoa(i), time.Hour)
	}
	clear(seen)
	for group := range q.Groups() {
		if seen[group]++; len(seen) == 200 {
			for i := range n - staying {
				q.PauseGroup(strconv.Itoa(i), 0)
			}
		}
	}
	for i := n - staying; i < n; i++ {
		want(t, "the times that a group was yielded", seen[strconv.Itoa(i)], 1)
	}
}
