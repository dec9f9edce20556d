package upstream

import (
	"errors"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	jobcontroller "k8s.io/kubernetes/pkg/controller/job"
)

// overQuota returns the times at which the Job controller tries to create a pod, in an
// hour in which every try fails and the Job is annotated every 50s.
func overQuota(t *testing.T) (tries []time.Duration) {
	play(t, func(s *stage) struct{} {
		labels := map[string]string{"job": "import"}
		job := &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: "import"},
			Spec: batchv1.JobSpec{
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}},
			},
		}
		batchdefaults.SetObjectDefaults_Job(job)
		jobs := s.client.BatchV1().Jobs(namespace)
		_, err := jobs.Create(s.ctx, job, metav1.CreateOptions{})
		s.check(err)
		s.client.PrependReactor("create", "pods", func(k8stesting.Action) (bool, runtime.Object, error) {
			tries = append(tries, time.Since(s.start))
			return true, nil, errors.New("exceeded quota")
		})
		s.run(jobcontroller.NewController(s.ctx, s.client, s.informers.Core().V1().Pods(), s.informers.Batch().V1().Jobs(), nil, nil))

		for at := 50 * time.Second; at < time.Hour; at += 50 * time.Second {
			s.until(at)
			job, err := jobs.Get(s.ctx, "import", metav1.GetOptions{})
			s.check(err)
			job.Annotations = map[string]string{"seen": fmt.Sprint(at)}
			_, err = jobs.Update(s.ctx, job, metav1.UpdateOptions{})
			s.check(err)
		}
		s.until(time.Hour)
		return struct{}{}
	})
	return tries
}

func TestAFailingJobIsRetriedBesideItsEventsUnlessRetriesReplace(t *testing.T) {
	tries := overQuota(t)
	want(t, "tries", len(tries), map[string]string{"client-go": "77", "wakeq": "136", "replace": "77"})
	var sum time.Duration
	for _, at := range tries {
		sum += at
	}
	if *queueKind != "wakeq" { // the others try at the same times
		want(t, "the sum of their times", sum, map[string]string{"client-go": "35h32m8s", "replace": "35h32m8s"})
	}
	wantInReport(t, "the swap gains nothing here. It would have made 59 more runs")
}
