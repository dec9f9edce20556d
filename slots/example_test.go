package slots_test

import (
	"fmt"

	"github.com/wakeq/wakeq/slots"
)

func Example() {
	var set slots.Set
	holders := slots.NewHolders(&set, func(key string) { fmt.Println("wake", key) }) // or q.Add
	backups := slots.Slot{Name: "backups", Limit: 2}
	for _, key := range []string{"a", "b", "c"} {
		fmt.Println(holders.Acquire(key, backups)) // true, true, and false
	}
	holders.Release("a")                       // wake c
	fmt.Println(holders.Acquire("c", backups)) // true
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
	// wake c
	// true <nil>
}
