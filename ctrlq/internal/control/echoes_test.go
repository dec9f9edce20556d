package control

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/echo"
)

func TestAKeyAtRestLeavesNoRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 1000
		c := waiting(t, nil)
		for key := range keys {
			c.Add(key)
		}
		// Half of the keys write, and half fail once.
		for range 2 * keys {
			key, _, _ := c.GetWithPriority()
			_, _ = c.Reconcile(t.Context(), key, reconcile.TypedFunc[int](func(ctx context.Context, key int) (r reconcile.Result, _ error) {
				switch reason, _ := RunFrom(ctx).Why(); {
				case reason.Has("echo"), reason.Has("retry"):
				case key%2 == 0:
					return r, errFailed
				default:
					w, after := ctx.Value(echo.WriterKey{}).(echo.Writer), secret("a", strconv.Itoa(key))
					w.Writing()
					c.Hear(key, &Change{Before: secret("a", "0"), After: after, Own: true}, true, 0)
					w.Wrote(echo.Write{Version: echo.VersionOf(after)})
				}
				return r, nil
			}))
			c.Done(key)
		}
		records := func() int {
			synctest.Wait()
			c.mu.Lock()
			defer c.mu.Unlock()
			return c.byKey.Len() + len(c.lingering) + int(c.rows.Load())
		}
		busy := records()
		time.Sleep(6 * time.Second)
		if left := records(); busy < keys || left > 0 {
			t.Errorf("there were %d records, and at rest there are %d", busy, left)
		}
	})
}
