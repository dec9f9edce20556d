package main

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A shard is the Apps that a label selector matches, and the Lease that its replicas compete for.
// The zero value is all Apps, with no Lease.
type shard struct {
	selector                  labels.Selector
	leaseNamespace, leaseName string
	leaseDuration             time.Duration
}

func (s *shard) addFlags() {
	flag.Func("selector", "a label selector for this shard's Apps; by default all", func(text string) (err error) {
		s.selector, err = labels.Parse(text)
		return err
	})
	flag.Func("lease", "the `namespace/name` of this shard's Lease; by default there is no election", func(text string) error {
		s.leaseNamespace, s.leaseName, _ = strings.Cut(text, "/")
		if s.leaseNamespace == "" || s.leaseName == "" {
			return fmt.Errorf("%q is not namespace/name", text)
		}
		return nil
	})
	flag.DurationVar(&s.leaseDuration, "lease-duration", 15*time.Second, "how long a standby waits for a leader that has gone silent")
}

func (s *shard) apply(options *ctrl.Options) {
	options.Cache.ByObject = map[client.Object]cache.ByObject{&App{}: {Label: s.selector}}
	options.LeaderElection = s.leaseName != ""
	options.LeaderElectionNamespace, options.LeaderElectionID = s.leaseNamespace, s.leaseName
	options.Controller.EnableWarmup = ptr.To(true) // a standby fills its cache and its queue

	renew, retry := s.leaseDuration*2/3, s.leaseDuration/8
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &s.leaseDuration, &renew, &retry
	options.LeaderElectionReleaseOnCancel = true // which is safe, as the process ends with its manager
}
