package echo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A tally is a Writer that keeps what it is told.
type tally struct {
	writing int
	wrote   []Write
}

func (w *tally) Writing() bool   { w.writing++; return true }
func (w *tally) Wrote(got Write) { w.wrote = append(w.wrote, got) }

type server func(*http.Request) (*http.Response, error)

func (s server) RoundTrip(req *http.Request) (*http.Response, error) { return s(req) }

// A body counts what has been read of it.
type body struct {
	io.Reader
	read, closed int
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.read += n
	return n, err
}

var errClosing = errors.New("closing")

func (b *body) Close() error { b.closed++; return errClosing }

func pod() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: "web", UID: "u-1", ResourceVersion: "17",
		Annotations:     map[string]string{"uid": "no", "last": `{"resourceVersion":"1\"}`},
		OwnerReferences: []metav1.OwnerReference{{UID: "owner"}},
	}}
}

func inJSON[T any](v T) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func inProtobuf(p *corev1.Pod) string {
	raw, _ := p.Marshal()
	envelope, _ := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Raw: raw}).Marshal()
	return "k8s\x00" + string(envelope)
}

const (
	asJSON     = "application/json"
	asProtobuf = "application/vnd.kubernetes.protobuf"
)

func TestEachAnswerReachesTheCallerAsItIsAndOnlyAWritesVersionIsTold(t *testing.T) {
	whole, errCut := inJSON(pod()), errors.New("cut")
	const unwatched, unseen, seen = 0, 1, 2
	for name, c := range map[string]struct {
		request, contentType, body string
		status                     int
		err                        error // after the body
		want                       int
	}{
		"JSON":                  {"PUT /pods/web", asJSON + "; charset=utf-8", whole, 200, nil, seen},
		"protobuf":              {"POST /pods", asProtobuf, inProtobuf(pod()), 201, nil, seen},
		"the status":            {"PATCH /pods/web/status", asJSON, whole, 200, nil, seen},
		"a deletion":            {"DELETE /pods/web", asJSON, whole, 202, nil, seen},
		"indented, with decoys": {"PUT /x", asJSON, ` {"a": "metadata", "data": {"metadata": {"uid": "no"}}, "metadata" : { "resourceVersion" : "17", "uid" : "u-1" }}`, 200, nil, seen},
		"huge":                  {"PUT /x", asJSON, whole[:len(whole)-1] + `,"more":"` + strings.Repeat("x", 3*maxAnswer) + `"}`, 200, nil, seen},
		"huge before that":      {"PUT /x", asJSON, `{"data":"` + strings.Repeat("x", 3*maxAnswer) + `",` + whole[1:], 200, nil, unseen},
		"cut short":             {"PUT /x", asJSON, whole[:strings.Index(whole, `"17"`)+2], 200, errCut, unseen},
		"protobuf, cut short":   {"PUT /x", asProtobuf, inProtobuf(pod())[:30], 200, errCut, unseen},
		"no object":             {"PUT /x", asJSON, `[{"metadata":{"resourceVersion":"17"}}]`, 200, nil, unseen},
		"nothing":               {"PUT /x", asProtobuf, "", 200, nil, unseen},
		"another format":        {"PUT /x", "application/cbor", whole, 200, nil, unseen},
		"an error":              {"PUT /x", asJSON, whole, 409, nil, unseen},
		"a stream":              {"POST /x", asJSON + ";stream=watch", whole, 200, nil, unseen},
		"an upgrade":            {"POST /pods/web/exec", asJSON, whole, 101, nil, unseen},
		"a dry run":             {"PATCH /x?dryRun=All", asJSON, whole, 200, nil, unwatched},
		"a watch":               {"GET /pods?watch=true", asJSON, whole, 200, nil, unwatched},
	} {
		t.Run(name, func(t *testing.T) {
			w := new(tally)
			method, path, _ := strings.Cut(c.request, " ")
			req, _ := http.NewRequestWithContext(context.WithValue(t.Context(), WriterKey{}, w), method, "http://127.0.0.1:0"+path, nil)
			sent := &body{Reader: iotest.HalfReader(strings.NewReader(c.body))}
			if c.err != nil {
				sent.Reader = io.MultiReader(sent.Reader, iotest.ErrReader(c.err))
			}
			resp, err := Transport(server(func(got *http.Request) (*http.Response, error) {
				if got != req {
					t.Error("the request was changed")
				}
				return &http.Response{StatusCode: c.status, Header: http.Header{"Content-Type": {c.contentType}}, Body: sent}, nil
			})).RoundTrip(req)
			if err != nil || sent.read > 0 {
				t.Fatalf("the error is %v, and %d bytes were read ahead of the caller", err, sent.read)
			}
			got, err := io.ReadAll(resp.Body)
			if !bytes.Equal(got, []byte(c.body)) || !errors.Is(err, c.err) || !errors.Is(resp.Body.Close(), errClosing) || sent.closed != 1 {
				t.Errorf("the caller got %d of %d bytes, and the error %v", len(got), len(c.body), err)
			}
			if isOpen := c.status == 101 || c.want == unwatched; isOpen && resp.Body != io.ReadCloser(sent) {
				t.Error("the body was wrapped")
			}
			want := [][]Write{nil, {{}}, {{VersionOf(pod()), strings.HasSuffix(path, "/status")}}}[c.want]
			if w.writing != len(want) || fmt.Sprint(w.wrote) != fmt.Sprint(want) {
				t.Errorf("the run was told of %d writes: %v, want %v", w.writing, w.wrote, want)
			}
		})
	}
}

func TestAnErrorOfTheTransportEndsTheWrite(t *testing.T) {
	w := new(tally)
	req, _ := http.NewRequestWithContext(context.WithValue(t.Context(), WriterKey{}, w), http.MethodPut, "http://127.0.0.1:0", nil)
	resp, err := Transport(server(func(*http.Request) (*http.Response, error) { return nil, errClosing })).RoundTrip(req) //nolint:bodyclose // there is none
	if resp != nil || !errors.Is(err, errClosing) || len(w.wrote) != 1 || w.wrote[0] != (Write{}) {
		t.Errorf("the error is %v, and the run was told %v", err, w.wrote)
	}
}

// The scanner must agree with encoding/json wherever that can read an answer, and never panic.
func FuzzVersion(f *testing.F) {
	f.Add(inJSON(pod()), "u", "1")
	f.Add(inProtobuf(pod()), "", "")
	f.Add(`{"metadata":{"uid":"\`, "a-b", "22")
	f.Fuzz(func(t *testing.T, noise, uid, resourceVersion string) {
		versionInJSON([]byte(noise))
		versionInProtobuf([]byte(noise))
		p := pod()
		p.Annotations[noise], p.Name = noise, noise
		if got := versionInJSON([]byte(inJSON(p))); got != VersionOf(p) || versionInProtobuf([]byte(inProtobuf(p))) != got {
			t.Errorf("with %q in the object its version is not found", noise)
		}
		if p.ResourceVersion = resourceVersion + uid; p.ResourceVersion != "17" && VersionOf(p) == VersionOf(pod()) {
			t.Error("two versions are one")
		}
	})
}

func BenchmarkVersion(b *testing.B) {
	p := pod()
	p.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: &metav1.FieldsV1{Raw: []byte(`{` + strings.Repeat(`"f:field":{},`, 80) + `"f:last":{}}`)}}}
	p.Status.Message = strings.Repeat("x", 4096)
	answer := []byte(inJSON(p))
	b.Run("scanner", func(b *testing.B) {
		for b.Loop() {
			versionInJSON(answer)
		}
	})
	b.Run("encoding-json", func(b *testing.B) {
		for b.Loop() {
			var head struct {
				Metadata struct{ UID, ResourceVersion string }
			}
			_ = json.Unmarshal(answer, &head)
		}
	})
}
