package letter

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// This file tells ids, names, codes and addresses apart by their spelling alone.

var (
	// technicalWord matches the common words that have a digit and are not ids.
	technicalWord = lazy(`^(?:(?i:s3|ec2|x509|utf-?8|base(?:32|64)|sha-?(?:1|256|512)|md5|https?2|oauth2|ipv[46]|tcp[46]|3ds|2fa|k8s|route53|http[1-5]\d\d)|u?int(?:8|16|32|64)|float(?:32|64)|v\d)$`)
	codeWord      = lazy(`^(?:[A-Za-z_][A-Za-z_.:/-]{0,63}|-?\d{1,6}|\d[\dA-Z]{4}|[A-Z]{1,8}[_-]?\d{1,5}|\d\.\d\.\d{1,3})$`)
	vendorCode    = lazy(`^[A-Z]{1,4}-?\d{2,5}$`)
	stateWord     = lazy(`^(?:[a-z_]+|[A-Z_]{4,})$`)
	// constantWord matches names such as NOT_FOUND and not_found. numberedName matches names such as line1 and slug_1.
	constantWord = lazy(`^(?:[a-z]+(?:_[a-z]+)+|[A-Z]+(?:_[A-Z]+)+)$`)
	numberedName = lazy(`^[A-Za-z][A-Za-z_.]{2,}\d{1,2}(?:[_.][A-Za-z]+\d?)*$`)
	nameWord     = lazy(`^[\pL_$/#][\pL\pM\w.\[\]/:$#-]{0,127}$`)
	// nameValues matches the indexes and serial numbers in a name, as in Items[3] or events_202612.
	nameValues = lazy(`\[[^\]]*\]|\b\d+\b|[\da-f]*\d{3}[\da-f]*(?:[_-]\d+)*`)
)

func hasDigit(s string) bool     { return strings.ContainsFunc(s, unicode.IsDigit) }
func isCode(s string) bool       { return codeWord().MatchString(s) && !isRandom(s) }
func isVendorCode(s string) bool { return vendorCode().MatchString(s) }
func isName(s string) bool       { return nameWord().MatchString(s) && !isRandom(s) }
func maskName(s string) string   { return nameValues().ReplaceAllLiteralString(s, "*") }

// isRandom reports whether word looks like an id, even if it has no digit. Such a word is hexadecimal, or is in mixed case with
// more capitals than real words would have.
func isRandom(word string) bool {
	const shortest = 8
	if len(word) < shortest {
		return false
	}
	if strings.Trim(word, "abcdef") == "" {
		return true
	}
	if prefix, id, found := strings.Cut(word, "_"); found && len(id) >= shortest && prefix == strings.ToLower(prefix) {
		return id != strings.ToLower(id) && !strings.Contains(id, "_") // such as cus_NffrFeUfNVbHib
	}
	capitals, rises, afterLower := 0, 0, false
	for _, r := range word {
		if unicode.IsUpper(r) {
			capitals++
			if afterLower {
				rises++
			}
		}
		afterLower = unicode.IsLower(r)
	}
	return rises >= 3 && capitals*5 >= len(word)*2 || rises >= 5 && capitals*3 >= len(word) || rises >= 2 && len(word) >= 12 && capitals*2 >= len(word)
}

// maskWord masks a word that is an id, a number, an email address or a file's path.
func maskWord(word string) string {
	switch {
	case word[0] == '/' && !strings.ContainsAny(word, "+=") && !isRandom(word):
		return maskPath(word)
	case strings.ContainsAny(word, "@="), isRandom(word), isFileName(word):
		return "*"
	case !hasDigit(word), len(word) < 8 && technicalWord().MatchString(word):
		return word
	case strings.Contains(word, ".") && unicode.IsUpper(rune(word[0])) && isName(word) && !strings.ContainsAny(word, "-/"):
		return maskName(word) // a field, such as Order.items.3.line1
	}
	return "*"
}

func isFileName(word string) bool {
	dot := strings.LastIndexByte(word, '.')
	return dot > 0 && fileTypes()[word[dot+1:]]
}

// maskPath keeps a path's first directory or resource, with any /api or version before it, and masks the rest. For example,
// /v1/charges/ch_1 becomes /v1/charges/*.
func maskPath(path string) string {
	var kept string
	for rest := strings.TrimPrefix(path, "/"); rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if part == "" || maskWord(part) != part {
			return kept + "/*"
		}
		if kept += "/" + part; part != "api" && !hasDigit(part) && rest != "" {
			return kept + "/*"
		}
	}
	return kept
}

func isURL(s string) bool { return hasAnyPrefix(s, "http://", "https://") }

// splitURL returns a URL's masked scheme and host, and its path. It drops any password and query.
func splitURL(url string) (origin, path string) {
	scheme, rest, _ := strings.Cut(url, "://")
	rest = rest[:strings.IndexAny(rest+"?", "?#")]
	host, path, _ := strings.Cut(rest, "/")
	host = host[strings.LastIndexByte(host, '@')+1:]
	var m masker
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host, m.rest = host[:colon], host[colon:]
	}
	if isIPv4(host) || isIPv6(host) {
		host = "*"
	}
	return scheme + "://" + maskHost(host) + m.port(), path
}

func isIPv4(word string) bool {
	if strings.Count(word, ".") != 3 {
		return false
	}
	_, err := netip.ParseAddr(word)
	return err == nil
}

// isIPv6 reports whether text starts with an address in brackets.
func isIPv6(text string) bool {
	const longest = 64
	inside, _, _ := strings.Cut(text[:min(len(text), longest)], "]")
	_, err := netip.ParseAddr(strings.TrimPrefix(inside, "["))
	return err == nil
}

func isHost(word string) bool {
	return word[0] >= 'a' && word[0] <= 'z' && !strings.ContainsAny(word, "/@") && !strings.HasSuffix(word, ".go") && !isFileName(word)
}

// maskHost masks the labels of a host name that are generated, such as ip-10-0-3-17.
func maskHost(host string) string {
	labels := strings.Split(host, ".")
	for i, label := range labels {
		digits := 0
		for _, r := range label {
			if unicode.IsDigit(r) {
				digits++
			}
		}
		if digits > 2 {
			labels[i] = "*"
		}
	}
	return strings.Join(labels, ".")
}

// portLength returns the length of a port such as ":443" at the start of text, or 0.
func portLength(text string) int {
	if digits, found := strings.CutPrefix(text, ":"); found {
		if n := len(digits) - len(strings.TrimLeft(digits, "0123456789")); n > 0 {
			return n + 1
		}
	}
	return 0
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func sortedList(items []string) string {
	return strings.Join(slices.Sorted(slices.Values(items)), ", ")
}
