package main

import (
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
)

// Each set-up watches Apps, and the ConfigMap that has an App's name.

func setUpStock(mgr ctrl.Manager, r reconcile.Reconciler) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&App{}).
		Watches(&corev1.ConfigMap{}, &handler.EnqueueRequestForObject{}).
		Complete(r)
}

func setUpOneLine(mgr ctrl.Manager, r reconcile.Reconciler) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&App{}).
		Watches(&corev1.ConfigMap{}, &handler.EnqueueRequestForObject{}).
		WithOptions(controller.Options{NewQueue: ctrlq.NewQueue[reconcile.Request]}).
		Complete(r)
}

func setUpAdapter(mgr ctrl.Manager, wq *ctrlq.Adapter[reconcile.Request], r reconcile.Reconciler) error {
	self := &handler.EnqueueRequestForObject{}
	return ctrl.NewControllerManagedBy(mgr).Named("app").
		Watches(&App{}, ctrlq.Urgent(wq, "spec", predicate.GenerationChangedPredicate{}, self)).
		Watches(&corev1.ConfigMap{}, ctrlq.Named(wq, "config", self)).
		WithOptions(controller.Options{NewQueue: wq.NewQueue}).
		Complete(wq.Reconciler(r))
}
