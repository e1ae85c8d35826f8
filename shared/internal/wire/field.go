package wire

// The functions in this file only find where values end. They are faster than a Reader, which also validates the values. A
// caller that needs valid JSON must decode the values that it gets.

// EachField calls visit with each field of the object that text starts with, until visit returns
// false. It reports whether it reached the object's end.
func EachField(text []byte, visit func(name Name, value Value) bool) (ended bool) {
	if text = trimSeparators(text); len(text) == 0 || text[0] != '{' {
		return false
	}
	for text = trimSeparators(text[1:]); len(text) > 0 && text[0] == '"'; text = trimSeparators(text) {
		var quoted, value Value
		quoted, text = cutValue(text)
		value, text = cutValue(text)
		if name, _ := quoted.unquoted(); len(value) == 0 || !visit(name, value) {
			return false
		}
	}
	return len(text) > 0 && text[0] == '}'
}

// Field follows a path of names through nested objects, and returns the value there, or nil. If an object repeats a name, Field
// takes the first value that is not null.
func Field(text []byte, path []string) Value {
	for _, wanted := range path {
		var found Value
		EachField(text, func(name Name, value Value) bool {
			if string(name) == wanted && !value.IsNull() {
				found = value
			}
			return found == nil
		})
		text = found
	}
	return text
}

// IsOneObject reports whether text is an object with nothing after it.
func IsOneObject(text []byte) bool {
	value, rest := cutValue(text)
	return len(value) > 0 && value[0] == '{' && len(rest) == 0
}

// cutValue returns the first value in text, and the text after it. Both are empty if the value is incomplete.
func cutValue(text []byte) (value Value, rest []byte) {
	text = trimSeparators(text)
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			if depth == 0 && i < len(text) {
				return text[:i+1], text[i+1:]
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 { // below 0, the bracket closes the enclosing value
				return text[:i+1+depth], text[i+1+depth:]
			}
		default:
			if depth == 0 && isSeparator(text[i]) {
				return text[:i], text[i:]
			}
		}
	}
	return nil, nil
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func trimSeparators(text []byte) []byte {
	for len(text) > 0 && isSeparator(text[0]) {
		text = text[1:]
	}
	return text
}
