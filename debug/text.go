package debug

import (
	"fmt"
	"hash/crc32"
	"iter"
	"strconv"
	"strings"
	"time"
)

// How many bytes of an error, a key and a group's name are kept, and how many of an error a table shows.
const (
	maxErrorLength = 512
	maxKeyLength   = 512
	maxGroupLength = 256
	briefLength    = 160
)

// maxNames is how many of a run's causes, a key's objects or a loop's fields are shown.
const maxNames = 16

// clipAll bounds a list of texts, which may be nil.
func clipAll(all iter.Seq[string]) (texts []string) {
	if all == nil {
		return nil
	}
	for text := range all {
		texts = append(texts, clipError(text))
		if len(texts) == maxNames {
			break
		}
	}
	return texts
}

// clipError bounds a text. The result shares no memory with s, which may be part of a far longer string.
func clipError(s string) string { return strings.Clone(clipMiddle(s, maxErrorLength)) }

// clipMiddle cuts the middle out of a long text, as a wrapped error ends with its cause.
func clipMiddle(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	half := (limit - len(" … ")) / 2
	return strings.ToValidUTF8(s[:half]+" … "+s[len(s)-half:], "")
}

func clipGroup(s string) string { return clipName(s, maxGroupLength) }
func clipKey(s string) string   { return clipName(s, maxKeyLength) }

// clippedKey reports whether clipKey may have made s.
func clippedKey(s string) bool {
	return len(s) >= checksumLength && strings.HasPrefix(s[len(s)-checksumLength:], "…")
}

const checksumLength = len("…00000000")

// clipName ends a long name with a checksum, so that it still names one thing in a link.
func clipName(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return fmt.Sprintf("%s…%08x", strings.ToValidUTF8(s[:limit-checksumLength], ""), crc32.ChecksumIEEE([]byte(s)))
}

// visible quotes a name if a reader could not otherwise see all of it.
func visible(s string) string {
	if quoted := strconv.Quote(s); s == "" || s != strings.TrimSpace(s) || quoted != `"`+s+`"` {
		return quoted
	}
	return s
}

// legible escapes the characters of a sentence that are invisible, or turn text around.
func legible(s string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) || r == '\n' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// grouped writes a count as 1,234,567.
func grouped[N int | int64](n N) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func seconds(s float64) string { return length(time.Duration(s * float64(time.Second))) }

// length writes a duration with at most two units.
func length(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(big, small time.Duration, bigName, smallName string) string {
		if rest := d % big / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", d/big, bigName, rest, smallName)
		}
		return fmt.Sprintf("%d%s", d/big, bigName)
	}
	switch {
	case d >= day:
		return two(day, time.Hour, "d", "h")
	case d >= time.Hour:
		return two(time.Hour, time.Minute, "h", "m")
	case d >= time.Minute:
		return two(time.Minute, time.Second, "m", "s")
	case d >= time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	case d >= time.Millisecond:
		return d.Truncate(time.Millisecond).String()
	}
	return "<1ms"
}
