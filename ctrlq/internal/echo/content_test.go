package echo

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

func running() *corev1.Pod {
	p := pod()
	p.Annotations["at"] = "2026-01-01T00:00:00.5+01:00"
	p.Spec.Containers = []corev1.Container{{Name: "a", Args: []string{"x", "y", "y"}}, {Name: "b", Image: "i"}}
	p.Spec.Overhead = corev1.ResourceList{"cpu": resource.MustParse("1")}
	p.Status.Conditions = []corev1.PodCondition{{Type: "Ready", LastProbeTime: metav1.Unix(1, 0)}}
	return p
}

func unstructuredOf(o runtime.Object) *unstructured.Unstructured {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	return &unstructured.Unstructured{Object: fields}
}

func TestContentLeavesOutOrderTimesAndBookkeepingAndNothingElse(t *testing.T) {
	zero := int32(0)
	for _, c := range []struct {
		change func(*corev1.Pod)
		same   bool
		path   string
	}{
		{func(p *corev1.Pod) { slices.Reverse(p.Spec.Containers) }, true, "spec.containers"},
		{func(p *corev1.Pod) { slices.Reverse(p.Spec.Containers[0].Args) }, true, "spec.containers[].args"},
		{func(p *corev1.Pod) { p.Status.Conditions[0].LastProbeTime = metav1.Unix(2, 0) }, true, "status.conditions[].lastProbeTime"},
		{func(p *corev1.Pod) { p.Annotations["at"] = time.Unix(9, 0).Format(time.RFC3339) }, true, "metadata.annotations.at"},
		{func(p *corev1.Pod) {
			p.ResourceVersion, p.Generation, p.Status.ObservedGeneration, p.ManagedFields = "18", 2, 2, []metav1.ManagedFieldsEntry{{Manager: "m"}}
		}, true, ""},
		{func(p *corev1.Pod) { p.Spec.Containers[0].Args[1] = "x" }, false, "spec.containers[].args[]"},
		{func(p *corev1.Pod) { p.Spec.Containers[0].Image, p.Spec.Containers[1].Image = "i", "" }, false, "spec.containers[].image"},
		{func(p *corev1.Pod) { p.Spec.Overhead["cpu"] = resource.MustParse("2") }, false, "spec.overhead.cpu"},
		{func(p *corev1.Pod) { p.Spec.Priority = &zero }, false, "spec.priority"},
		{func(p *corev1.Pod) { p.Spec.HostPID = true }, false, "spec.hostPID"},
		{func(p *corev1.Pod) { p.Spec.SecurityContext = &corev1.PodSecurityContext{} }, false, "spec.securityContext"},
		{func(p *corev1.Pod) { p.Annotations["at"] = "2026-01-01T00:00:00 and so on" }, false, "metadata.annotations.at"},
	} {
		before, after := running(), running()
		c.change(after)
		for _, pair := range [][2]runtime.Object{{before, after}, {unstructuredOf(before), unstructuredOf(after)}} {
			same, paths := contentOf(pair[0]) == contentOf(pair[1]), differenceOf(pair[0], pair[1]).paths
			if same != c.same || strings.Join(paths, " ") != c.path {
				t.Errorf("%s of a %T: the content is the same: %t, and the paths are %q", c.path, pair[0], same, paths)
			}
		}
	}
}

func TestEmbeddedJSONIsContentLikeAnyOther(t *testing.T) {
	of := func(text string) uint64 { return contentOf(runtime.RawExtension{Raw: json.RawMessage(text)}) }
	if first := of(`{"a":[1,2],"resourceVersion":"1"}`); first != of(`{"resourceVersion":"2","a":[2,1]}`) || first == of(`{"a":[1,3]}`) || of("{") == of("[") {
		t.Error("it is not")
	}
}

func TestContentIsWhatJSONHasWhateverAStructHides(t *testing.T) {
	type inner struct{ Count int }
	type spec struct {
		inner
		Timeout *durationpb.Duration // whose descriptors lead in a circle
		Address netip.Addr           // which has no exported field
		Limits  map[string]big.Int
		Cache   string `json:"-"`
	}
	of := func(change func(*spec)) uint64 {
		s := spec{Timeout: durationpb.New(time.Second), Address: netip.IPv6Loopback(), Limits: map[string]big.Int{"a": *big.NewInt(1 << 60)}}
		change(&s)
		return contentOf(s)
	}
	first := of(func(*spec) {})
	if first != of(func(s *spec) { _, _ = proto.Marshal(s.Timeout); s.Cache = "x" }) {
		t.Error("what JSON leaves out has counted")
	}
	for i, change := range []func(*spec){
		func(s *spec) { s.Count++ },
		func(s *spec) { s.Timeout.Seconds++ },
		func(s *spec) { s.Address = s.Address.Next() },
		func(s *spec) { s.Limits["a"] = *big.NewInt(1<<60 + 1) },
	} {
		if first == of(change) {
			t.Errorf("change %d has not counted", i)
		}
	}
}

func TestPathsAreFewShortPrintableAndHaveNoValues(t *testing.T) {
	before, after := &corev1.Secret{Data: map[string][]byte{}}, &corev1.Secret{Data: map[string][]byte{}}
	for i := range 100 {
		key := fmt.Sprint(i, "\n\x1b[2J", strings.Repeat("é", 500))
		before.Data[key], after.Data[key] = []byte("hunter1"), []byte("hunter2")
	}
	paths := differenceOf(before, after).paths
	if len(paths) != maxPaths {
		t.Errorf("there are %d paths", len(paths))
	}
	for _, path := range paths {
		if len(path) > maxPathLength || !utf8.ValidString(path) || strings.ContainsAny(path, "\n\x1b") || strings.Contains(path, "aHVudGVy") || strings.Contains(path, "hunter") {
			t.Errorf("one is %q", path)
		}
	}
}

func BenchmarkContent(b *testing.B) {
	p := running()
	for i := range 25 {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.PodConditionType(fmt.Sprint(i)), Message: strings.Repeat("x", 64), LastProbeTime: metav1.Unix(1, 0)})
	}
	b.Run("as-it-is", func(b *testing.B) {
		for b.Loop() {
			contentOf(p)
		}
	})
	b.Run("converted", func(b *testing.B) {
		for b.Loop() {
			contentOf(unstructuredOf(p))
		}
	})
}
