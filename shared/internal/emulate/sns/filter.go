package sns

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// SNS's limits on a filter policy.
const maxFilterKeys, maxCombinations = 5, 150

// filter maps attribute names to tests. A message matches if each of those
// attributes passes at least one of its tests.
type filter map[string][]func(value string) bool

func parseFilter(policy []byte) (filter, error) {
	if len(policy) == 0 {
		return nil, nil
	}
	var conditions map[string][]any
	if err := json.Unmarshal(policy, &conditions); err != nil {
		return nil, fmt.Errorf("read the filter policy: %w", err)
	}
	f, combinations := filter{}, 1
	for name, choices := range conditions {
		combinations *= len(choices)
		for _, choice := range choices {
			test := testOf(choice)
			if test == nil {
				return nil, fmt.Errorf("the filter policy has %v, and the local stack knows only strings, prefix and suffix", choice)
			}
			f[name] = append(f[name], test)
		}
	}
	if len(f) > maxFilterKeys || combinations == 0 || combinations > maxCombinations {
		return nil, errors.New("a filter policy has at most 5 keys, and from 1 to 150 combinations of values")
	}
	return f, nil
}

func testOf(choice any) func(string) bool {
	if exact, ok := choice.(string); ok {
		return func(value string) bool { return value == exact }
	}
	operator, _ := choice.(map[string]any)
	for name, has := range map[string]func(string, string) bool{"prefix": strings.HasPrefix, "suffix": strings.HasSuffix} {
		if part, ok := operator[name].(string); ok && len(operator) == 1 {
			return func(value string) bool { return has(value, part) }
		}
	}
	return nil
}

func (f filter) matches(attributes map[string]attribute) bool {
	for name, tests := range f {
		values := attributes[name].texts()
		if !slices.ContainsFunc(tests, func(test func(string) bool) bool { return slices.ContainsFunc(values, test) }) {
			return false
		}
	}
	return true
}

// texts returns the attribute's strings, which are what a filter tests.
func (a attribute) texts() (values []string) {
	switch a.dataType {
	case "String":
		return []string{a.value}
	case "String.Array":
		var elements []any
		_ = json.Unmarshal([]byte(a.value), &elements) // a value that is not an array matches nothing
		for _, element := range elements {
			if text, ok := element.(string); ok {
				values = append(values, text)
			}
		}
	}
	return values
}
