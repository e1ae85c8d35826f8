package sns

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// test reports whether one value of an attribute passes. The value is a string, a
// float64, a bool, nil, or absent.
type test func(value any) bool

// absent is the value of an attribute that the message does not have.
type absent struct{}

// testOf returns the test for one choice in a policy, or nil if SNS has no such operator.
func testOf(choice any) test {
	switch choice := choice.(type) {
	case string, float64, bool, nil:
		return func(value any) bool { return value == choice }
	case map[string]any:
		if names := slices.Collect(maps.Keys(choice)); len(names) == 1 {
			return operator(names[0], choice[names[0]])
		}
	}
	return nil
}

func operator(name string, operand any) test {
	switch name {
	case "exists":
		if wanted, ok := operand.(bool); ok {
			return func(value any) bool { return (value != absent{}) == wanted }
		}
	case "anything-but":
		return anythingBut(operand)
	case "numeric":
		return numeric(operand)
	}
	text, ok := operand.(string)
	if passes := textOperator(name, text); ok && passes != nil {
		return func(value any) bool {
			given, ok := value.(string)
			return ok && passes(given)
		}
	}
	return nil
}

func textOperator(name, operand string) func(string) bool {
	switch name {
	case "prefix":
		return func(value string) bool { return strings.HasPrefix(value, operand) }
	case "suffix":
		return func(value string) bool { return strings.HasSuffix(value, operand) }
	case "equals-ignore-case":
		return func(value string) bool { return strings.EqualFold(value, operand) }
	case "wildcard":
		return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(operand), `\*`, `.*`) + `$`).MatchString
	case "cidr":
		if network, err := netip.ParsePrefix(operand); err == nil {
			return func(value string) bool {
				address, err := netip.ParseAddr(value)
				return err == nil && network.Contains(address)
			}
		}
	}
	return nil
}

// anythingBut takes one choice or a list of them. An absent attribute does not pass.
func anythingBut(operand any) test {
	choices, isList := operand.([]any)
	if !isList {
		choices = []any{operand}
	}
	var excluded []test
	for _, choice := range choices {
		t := testOf(choice)
		if t == nil {
			return nil
		}
		excluded = append(excluded, t)
	}
	return func(value any) bool {
		return value != absent{} && !slices.ContainsFunc(excluded, func(t test) bool { return t(value) })
	}
}

var comparisons = map[string]func(a, b float64) bool{
	"=":  func(a, b float64) bool { return a == b },
	"<":  func(a, b float64) bool { return a < b },
	"<=": func(a, b float64) bool { return a <= b },
	">":  func(a, b float64) bool { return a > b },
	">=": func(a, b float64) bool { return a >= b },
}

// numeric takes one or two comparisons, such as [">", 0, "<=", 150].
func numeric(operand any) test {
	terms, _ := operand.([]any)
	if len(terms) == 4 {
		lower, upper := numeric(terms[:2]), numeric(terms[2:])
		if lower == nil || upper == nil {
			return nil
		}
		return func(value any) bool { return lower(value) && upper(value) }
	}
	if len(terms) != 2 {
		return nil
	}
	sign, _ := terms[0].(string)
	bound, ok := terms[1].(float64)
	if !ok || comparisons[sign] == nil {
		return nil
	}
	return func(value any) bool {
		number, ok := value.(float64)
		return ok && comparisons[sign](number, bound)
	}
}
