package debug

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
)

// How many bytes of an error and of a group's name are kept, and how many of an error a table shows.
const (
	maxErrorLength = 512
	maxGroupLength = 256
	briefLength    = 160
)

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

// clipGroup ends a long name with a checksum, so that it still names one group in a link.
func clipGroup(s string) string {
	if len(s) <= maxGroupLength {
		return s
	}
	const head = maxGroupLength - len("…00000000")
	return fmt.Sprintf("%s…%08x", strings.ToValidUTF8(s[:head], ""), crc32.ChecksumIEEE([]byte(s)))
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
