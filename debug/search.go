package debug

import (
	"regexp"
	"strconv"
	"strings"
)

// matcher returns a test of whether a text has each word of the search, in any case, or has
// the key that the search was pasted with. Quotes around a word are taken to have been pasted too.
func (r request) matcher() func(string) bool {
	words := strings.Fields(strings.ToLower(r.Search))
	for i, word := range words {
		words[i] = strings.Trim(word, `"'`)
	}
	pasted := strings.ToLower(pastedKey(r.Search))
	has := func(text, word string) bool {
		return strings.Contains(text, word) || strings.Contains(strings.ToLower(text), word)
	}
	return func(text string) bool {
		for _, word := range words {
			if !has(text, word) {
				return pasted != "" && has(text, pasted)
			}
		}
		return true
	}
}

// likeness returns a measure that is above 0 if a text is the whole search but for case and
// spaces, or the key that it was pasted with, and highest if it is the same.
func (r request) likeness() func(text string) int64 {
	trimmed, pasted := strings.TrimSpace(r.Search), pastedKey(r.Search)
	return func(text string) int64 {
		switch {
		case r.Search == "":
			return 0
		case text == r.Search:
			return 4
		case text == trimmed:
			return 3
		case strings.EqualFold(text, trimmed):
			return 2
		case text == pasted && pasted != "":
			return 1
		}
		return 0
	}
}

// logField matches a label and its value, as in key=a/b, key="a/b" and "key": "a/b".
var logField = regexp.MustCompile(`(?:(\w+)=|"(\w+)":\s*)("(?:[^"\\]|\\.)*"|[^\s,{}"]+)`)

// pastedKey returns the key that a piece of a log names, or "". That is its field "key", or its
// "namespace" and "name" as controller-runtime logs them, or else the only field that it has.
func pastedKey(search string) string {
	fields, last := map[string]string{}, ""
	for _, m := range logField.FindAllStringSubmatch(search, -1) {
		last = m[3]
		if unquoted, err := strconv.Unquote(last); err == nil {
			last = unquoted
		}
		fields[m[1]+m[2]] = last
	}
	switch {
	case fields["key"] != "":
		return fields["key"]
	case fields["name"] != "" && fields["namespace"] != "":
		return fields["namespace"] + "/" + fields["name"]
	case len(fields) == 1:
		return last
	}
	return fields["name"]
}
