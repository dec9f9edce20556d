package kit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/queue"
)

// A Mode says which queue the controllers of a [NewManager] run on. It is a flag.Value, a
// pflag.Value and an encoding.TextUnmarshaler, for the words "on", "audit" and "off".
type Mode int

const (
	// On is wakeq.
	On Mode = iota
	// Audit is the stock queue, with a report of what On would change.
	Audit
	// Off is the stock queue.
	Off
)

var modes = []string{On: "on", Audit: "audit", Off: "off"}

func (m Mode) valid() bool { return m >= On && m <= Off }

// String returns the Mode's word.
func (m Mode) String() string {
	if !m.valid() {
		return fmt.Sprintf("Mode(%d)", int(m))
	}
	return modes[m]
}

// Set makes m the Mode with this word.
func (m *Mode) Set(word string) error {
	i := slices.Index(modes, word)
	if i < 0 {
		return fmt.Errorf(`kit: the mode is %q, and must be "on", "audit" or "off"`, word)
	}
	*m = Mode(i)
	return nil
}

// Type is what pflag shows in its usage.
func (Mode) Type() string { return "on|audit|off" }

// UnmarshalText is Set.
func (m *Mode) UnmarshalText(text []byte) error { return m.Set(string(text)) }

// MarshalText is String.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// An Option changes what [NewManager] does. Nil changes nothing.
type Option func(*settings) error

// settings are what a manager's options have asked for.
type settings struct {
	manager   manager.Manager // that NewManager has made, or nil
	mode      Mode
	report    *audit.Report
	config    func(controller string) queue.Config[reconcile.Request] // or nil
	keyTypes  []keyType
	slowAfter time.Duration
	pollsFrom time.Duration
	unbraked  bool
}

func defaults() settings {
	return settings{report: new(audit.Report), keyTypes: []keyType{moveKeyed[reconcile.Request]}}
}

// WithMode chooses the queue. The default is On.
func WithMode(m Mode) Option {
	return func(s *settings) error {
		if s.mode = m; !m.valid() {
			return fmt.Errorf("WithMode has %v, which is none of On, Audit and Off", m)
		}
		return nil
	}
}

// WithReport gives Audit the report to fill. Without it, or with nil, the kit has one of its own.
func WithReport(report *audit.Report) Option {
	return func(s *settings) error {
		s.report = cmp.Or(report, s.report)
		return nil
	}
}

// WithQueueConfig gives each controller of reconcile.Request the Config that config returns for its
// name, on the terms of [Builder.WithQueueConfig]. In every Mode, an invalid one is an error of Add.
func WithQueueConfig(config func(controller string) queue.Config[reconcile.Request]) Option {
	return func(s *settings) error {
		if s.config = config; config == nil {
			return errors.New("the function of WithQueueConfig is nil")
		}
		return nil
	}
}

// WithIsolation keeps work that hangs from delaying the rest. A key whose run lasts slowAfter is slow. Each
// controller keeps its workers for any key, and gets one more in eight, and at least one, for keys that are
// not slow. Those start a run only while some run is slow, so a slowAfter that is too low costs no waiting.
// A key that has not been seen to be slow can still take one: see [queue.Slow].
//
// A controller with one worker gets no second, as it may count on that, and the log says so. Nor does one whose
// Config has a Slow. GroupLimits with no Group are for the namespaces. In Audit, the report says what this is worth.
func WithIsolation(slowAfter time.Duration) Option {
	return func(s *settings) error {
		s.slowAfter = slowAfter
		return positive("WithIsolation", slowAfter)
	}
}

// WithPollsFrom treats each RequeueAfter of d or more as a poll, unless its Result has a Priority. It
// then has low priority, also where the priority queue is off, so a change does not wait behind a round
// of refreshes. And it comes early by up to a tenth, or by Config.Jitter, so that keys that began
// together drift apart. While the workers are busy it can come later than on the stock queue.
func WithPollsFrom(d time.Duration) Option {
	return func(s *settings) error {
		s.pollsFrom = d
		return positive("WithPollsFrom", d)
	}
}

// WithoutLoopBrake lets a loop run as on the stock queue. It is still named, in the log, the series and the page.
func WithoutLoopBrake() Option {
	return func(s *settings) error {
		s.unbraked = true
		return nil
	}
}

func positive(option string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("%s has %v, and needs a positive duration", option, d)
	}
	return nil
}

// WithKeyType has the manager also move the controllers whose requests are of the type K.
// Those of a [Builder] need no such option.
func WithKeyType[K comparable]() Option {
	return func(s *settings) error {
		s.keyTypes = append(s.keyTypes, moveKeyed[K])
		return nil
	}
}
