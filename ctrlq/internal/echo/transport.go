package echo

import (
	"io"
	"net/http"
	"strings"
	"sync"
)

// WriterKey is the key under which a run's context has its Writer.
type WriterKey struct{}

// A Writer is a run.
type Writer interface {
	// Writing comes before a request is sent. If it reports true, Wrote follows once the
	// caller has had the answer, with the zero Write if that shows no version.
	Writing() bool
	Wrote(Write)
}

// A Write is the version of an object that a request has left.
type Write struct {
	Version Version
	Status  bool // it was for the status subresource
}

// Transport returns a RoundTripper that tells the Writer of a request's context what it has written.
// It changes no request, answer or error, and reads only what the caller reads.
func Transport(inner http.RoundTripper) http.RoundTripper { return transport{inner} }

type transport struct{ inner http.RoundTripper }

// WrappedRoundTripper lets client-go close the idle connections of the inner one.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.inner }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	w := writerOf(req)
	if w == nil || !w.Writing() {
		return t.inner.RoundTrip(req)
	}
	resp, err := t.inner.RoundTrip(req)
	if err != nil || resp == nil || resp.Body == nil || resp.StatusCode/100 != 2 || decoderFor(resp) == nil {
		w.Wrote(Write{})
		return resp, err
	}
	resp.Body = &answer{
		ReadCloser: resp.Body, writer: w, decode: decoderFor(resp),
		status: strings.HasSuffix(req.URL.Path, "/status"), seen: buffers.Get().(*[]byte),
	}
	return resp, nil
}

// writerOf returns nil unless req is a write of a run. The answer to a dry run has the version that another write has left.
func writerOf(req *http.Request) (w Writer) {
	switch req.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		if !strings.Contains(req.URL.RawQuery, "dryRun=") {
			w, _ = req.Context().Value(WriterKey{}).(Writer)
		}
	}
	return w
}

// decoderFor returns nil for a stream, and for a format that it does not know.
func decoderFor(resp *http.Response) func([]byte) Version {
	switch kind := resp.Header.Get("Content-Type"); {
	case strings.Contains(kind, "stream"):
		return nil
	case strings.HasPrefix(kind, "application/json"):
		return versionInJSON
	case strings.HasPrefix(kind, "application/vnd.kubernetes.protobuf"):
		return versionInProtobuf
	}
	return nil
}

// maxAnswer is how much of an answer is looked at. It is more than etcd stores for an object.
const maxAnswer = 2 << 20

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// An answer keeps a copy of what its caller reads, until that has had it all or closes it.
type answer struct {
	io.ReadCloser
	writer Writer
	decode func([]byte) Version
	status bool

	mu   sync.Mutex // as a body may be closed while it is read
	seen *[]byte    // nil once the writer has been told
}

func (a *answer) Read(p []byte) (int, error) {
	n, err := a.ReadCloser.Read(p)
	a.see(p[:max(n, 0)], err != nil)
	return n, err
}

func (a *answer) Close() error {
	a.see(nil, true)
	return a.ReadCloser.Close()
}

func (a *answer) see(more []byte, last bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seen == nil {
		return
	}
	seen := append(*a.seen, more[:min(len(more), maxAnswer-len(*a.seen))]...)
	if *a.seen = seen; !last && len(seen) < maxAnswer {
		return
	}
	a.writer.Wrote(Write{a.decode(seen), a.status})
	*a.seen = seen[:0]
	buffers.Put(a.seen)
	a.seen = nil
}
