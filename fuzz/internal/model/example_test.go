package model_test

import (
	"fmt"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
)

func Example() {
	m := model.New(model.Config{})
	m.After("pod", "expiry", 0, time.Minute, false)
	m.Add("pod", "add", 0)
	m.SetClock(time.Minute)
	w, _ := m.Next("", false)
	fmt.Println(w.Key, w.Reason)
	// Output: pod [add expiry]
}
