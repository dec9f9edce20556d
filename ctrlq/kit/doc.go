// Package kit runs a manager's controllers on wakeq. An operator changes one line of main, and a flag
// then takes it from off to audit to on and back:
//
//	var mode kit.Mode
//	flag.Var(&mode, "wakeq", "on, audit or off")
//	flag.Parse()
//	cfg, options := ctrl.GetConfigOrDie(), ctrl.Options{}
//	mgr, err := kit.NewManager(cfg, options, kit.WithMode(mode)) // was ctrl.NewManager(cfg, options)
//	if err != nil {
//		log.Fatal(err)
//	}
//	r := reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
//		fmt.Println(req, "runs for", kit.RunFrom(ctx).Reason)
//		return reconcile.Result{RequeueAfter: time.Minute}, nil
//	})
//	if err := ctrl.NewControllerManagedBy(mgr).For(&appsv1.Deployment{}).Complete(r); err != nil {
//		log.Fatal(err)
//	}
//	log.Fatal(mgr.Start(ctrl.SetupSignalHandler()))
//
// With default settings and a free worker, and compared with the stock queue:
//
//   - No run is later. An event runs its key at once, and a failing key is retried as stock retries it.
//   - No deadline is lost or late, whatever events, errors and empty Results come between.
//   - Each further run is for such a deadline, or is a retry that it, an edit or a deletion has caused.
//
// [WithIsolation] keeps work that hangs from taking every worker, and [Install] serves the debug page.
// Inside Reconcile, [RunFrom] says why the run came, sets deadlines, and waits for objects and slots.
// A controller that a [Builder] makes also has its events named, and forgets a deleted object.
//
// Package kittest runs such a reconciler in a unit test.
//
// It imports queue, slots, audit, metrics, debug, and controller-runtime with its manager.
package kit
