package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	batchinformers "k8s.io/client-go/informers/batch/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	schedulinginformers "k8s.io/client-go/informers/scheduling/v1beta1"
	"k8s.io/client-go/kubernetes"
	k8stesting "k8s.io/client-go/testing"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	audited "k8s.io/kubernetes/pkg/controller/audited/job"
	swapped "k8s.io/kubernetes/pkg/controller/job"
	replace "k8s.io/kubernetes/pkg/controller/replace/job"
	stock "k8s.io/kubernetes/pkg/controller/stock/job"
)

// overQuota returns the times at which the Job controller tries to create a pod, in an
// hour in which every try fails and the Job is annotated every 50s.
func overQuota[C controller](t *testing.T,
	newController func(context.Context, kubernetes.Interface, coreinformers.PodInformer, batchinformers.JobInformer,
		schedulinginformers.WorkloadInformer, schedulinginformers.PodGroupInformer) (C, error),
) (tries []time.Duration) {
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
		s.run(newController(s.ctx, s.client, s.informers.Core().V1().Pods(), s.informers.Batch().V1().Jobs(), nil, nil))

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
	before, after, replaced := overQuota(t, stock.NewController), overQuota(t, swapped.NewController), overQuota(t, replace.NewController)
	t.Logf("tries on client-go: %d; on wakeq: %d; with RetryPolicy Replace: %d", len(before), len(after), len(replaced))
	if len(before) != 77 || len(after) != 136 {
		t.Error("want 77, and 136")
	}
	if !slices.Equal(replaced, before) {
		t.Errorf("with Replace the tries came at\n%v, and on client-go at\n%v", replaced, before)
	}

	if got := overQuota(t, audited.NewController); !slices.Equal(got, before) {
		t.Errorf("the audit changed the tries to %v", got)
	}
	wantInReport(t, &audited.Report, "the swap gains nothing here. It would have made 59 more runs")
}
