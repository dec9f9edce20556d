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
// With default settings that makes the runs that the stock queue makes, in its order, however busy the
// workers are. There are four exceptions:
//
//   - A deadline that stock would lose gets its run.
//   - Another writer's edit starts the backoff afresh.
//   - A deletion drops what the object's runs asked for.
//   - A loop's empty echoes wait.
//
// [WithIsolation] keeps work that hangs from delaying the rest, and [Install] serves the debug page.
// Inside Reconcile, [RunFrom] says why the run came, sets deadlines, and waits for objects and slots.
//
// The kit reaches a controller's reconciler, queue and sources by reflection, which it checks at start-up.
// [NewManager] says what it does if controller-runtime has changed.
//
// Package kittest runs such a reconciler in a unit test.
//
// It imports queue, slots, audit, metrics, debug, and controller-runtime with its manager.
package kit
