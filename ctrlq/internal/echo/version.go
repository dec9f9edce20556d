package echo

import (
	"bytes"
	"hash/maphash"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Version stands for an object's UID and resourceVersion. The zero value is none.
type Version uint64

var seed = maphash.MakeSeed()

// VersionOf returns that of an object.
func VersionOf(o metav1.Object) Version {
	return version(maphash.String(seed, string(o.GetUID())), maphash.String(seed, o.GetResourceVersion()))
}

func version(uid, resourceVersion uint64) Version { return Version(mix(uid, resourceVersion)) }

func versionIn(uid, resourceVersion []byte) Version {
	if len(resourceVersion) == 0 {
		return 0
	}
	return version(maphash.Bytes(seed, uid), maphash.Bytes(seed, resourceVersion))
}

// versionInProtobuf reads Kubernetes' envelope, whose field 2 is the object. Field 1 of that is its
// ObjectMeta, in which the UID is 5 and the resourceVersion 6.
func versionInProtobuf(answer []byte) Version {
	envelope, ok := bytes.CutPrefix(answer, []byte("k8s\x00"))
	if !ok {
		return 0
	}
	meta := field(field(envelope, 2), 1)
	return versionIn(field(meta, 5), field(meta, 6))
}

// field returns a message's field of bytes, or nil.
func field(message []byte, wanted protowire.Number) []byte {
	for {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return nil
		}
		message = message[n:]
		if number == wanted && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message)
			return value
		}
		n = protowire.ConsumeFieldValue(number, kind, message)
		if n < 0 {
			return nil
		}
		message = message[n:]
	}
}

// versionInJSON stops at the end of the metadata. BenchmarkVersion has what encoding/json would cost.
func versionInJSON(answer []byte) Version {
	meta := member(answer, "metadata")
	return versionIn(text(member(meta, "uid")), text(member(meta, "resourceVersion")))
}

// member returns data from the start of the value of one member of the object that it starts with, or nil.
func member(data []byte, name string) []byte {
	data = trimSpace(data)
	if len(data) == 0 || data[0] != '{' {
		return nil
	}
	for i, depth := 1, 1; i < len(data) && depth > 0; i++ {
		switch data[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			key := text(data[i:])
			if key == nil {
				return nil
			}
			i += len(key) + 1
			if depth == 1 && string(key) == name {
				if value, isKey := bytes.CutPrefix(trimSpace(data[i+1:]), []byte(":")); isKey {
					return trimSpace(value)
				}
			}
		}
	}
	return nil
}

func trimSpace(data []byte) []byte { return bytes.TrimLeft(data, " \t\r\n") }

// text returns what is between the quotes of the string that data starts with, or nil.
func text(data []byte) []byte {
	if len(data) == 0 || data[0] != '"' {
		return nil
	}
	for i := 1; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return data[1:i]
		}
	}
	return nil
}
