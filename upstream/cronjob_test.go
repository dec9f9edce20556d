package upstream

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/controller/cronjob"
)

// missedSchedule returns the times at which a CronJob's Jobs were created in 35 minutes.
// Its first Job ends at 00:12, and writes to its status fail from then until 00:19.
func missedSchedule(t *testing.T) []string {
	return play(t, func(s *stage) (created []string) {
		_, err := s.client.BatchV1().CronJobs(namespace).Create(s.ctx, &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Name: "backup"},
			Spec: batchv1.CronJobSpec{
				Schedule:                "*/10 * * * *",
				TimeZone:                new("UTC"),
				StartingDeadlineSeconds: new(int64(60)),
				ConcurrencyPolicy:       batchv1.AllowConcurrent,
			},
		}, metav1.CreateOptions{})
		s.check(err)
		s.failStatusWrites("cronjobs", 12*time.Minute, 19*time.Minute)
		s.run(cronjob.NewControllerV2(s.ctx, s.informers.Batch().V1().Jobs(), s.informers.Batch().V1().CronJobs(), s.client))

		jobs := s.client.BatchV1().Jobs(namespace)
		listAt := func(d time.Duration) []batchv1.Job {
			s.until(d)
			list, err := jobs.List(s.ctx, metav1.ListOptions{})
			s.check(err)
			return list.Items
		}
		for _, job := range listAt(12 * time.Minute) {
			job.Status.CompletionTime = new(metav1.Now())
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
			_, err := jobs.UpdateStatus(s.ctx, &job, metav1.UpdateOptions{})
			s.check(err)
		}
		for _, job := range listAt(35 * time.Minute) {
			created = append(created, job.CreationTimestamp.UTC().Format(time.TimeOnly))
		}
		slices.Sort(created)
		return created
	})
}

func TestACronJobKeepsItsScheduleThroughFailingWrites(t *testing.T) {
	const kept = "[00:10:00 00:20:00 00:30:00]"
	want(t, "Jobs", missedSchedule(t), map[string]string{"client-go": "[00:10:00 00:30:00]", "wakeq": kept, "replace": kept})
	wantInReport(t, "kept 1 lost deadline,", `"default/backup" an error 2000-01-01T00:20:00Z 2m55s late`)
}
