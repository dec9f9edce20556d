package model_test

import (
	"fmt"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
)

func Example() {
	var names model.Names
	m := model.New(model.Config{})
	m.After("pod", names.Set("expiry"), 0, time.Minute, false)
	m.Add("pod", model.OnAdd, 0)
	m.SetClock(time.Minute)
	w, _ := m.Next("", false)
	fmt.Println(w.Key, names.Format(w.Reason))
	// Output: pod add+expiry
}
