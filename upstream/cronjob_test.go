package upstream

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/controller/cronjob"

	"github.com/wakeq/wakeq/debug"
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
		page := new(debug.Handler)
		defer debug.RegisterAll(page, debug.Options[any]{History: 10})()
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
		if *queueKind == "wakeq" {
			wantCallers(s, page)
		}
		return created
	})
}

// wantCallers checks that the page names who has asked for the CronJob's runs, and who has set its timer.
func wantCallers(s *stage, page *debug.Handler) {
	type frame struct{ Function string }
	type callers []struct {
		frame
		Trigger string
		Through []frame
	}
	var answer struct {
		Overview struct{ Callers callers }
		Key      struct{ TimerCallers callers }
	}
	for _, query := range []string{"", "&key=default/backup"} {
		w := httptest.NewRecorder()
		page.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?queue=cronjob&format=json"+query, nil))
		s.check(json.Unmarshal(w.Body.Bytes(), &answer))
	}
	texts := func(all callers) string {
		return strings.ReplaceAll(fmt.Sprint(all), "k8s.io/kubernetes/pkg/controller/cronjob.", "")
	}
	runs, timers := texts(answer.Overview.Callers), texts(answer.Key.TimerCallers)
	s.Logf("runs were asked for by %s, and the timer was set by %s", runs, timers)
	for _, want := range []string{"{(*ControllerV2).addJob} add [{(*ControllerV2).enqueueController}]", "{(*ControllerV2).updateJob} add", "{(*ControllerV2).processNextWorkItem} retry"} {
		if !strings.Contains(runs, want) {
			s.Errorf("no run was asked for by %s", want)
		}
	}
	if !strings.Contains(timers, "{(*ControllerV2).processNextWorkItem} after") {
		s.Error("the worker has not set the timer")
	}
}

func TestACronJobKeepsItsScheduleThroughFailingWrites(t *testing.T) {
	const kept = "[00:10:00 00:20:00 00:30:00]"
	want(t, "Jobs", missedSchedule(t), map[string]string{"client-go": "[00:10:00 00:30:00]", "wakeq": kept, "replace": kept})
	wantInReport(t, "kept 1 lost deadline,", `"default/backup" an error 2000-01-01T00:20:00Z 2m55s late`)
}
