package sns

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// SNS's limits on a filter policy.
const maxFilterKeys, maxCombinations = 5, 150

// filter is a filter policy on message attributes. Its zero value matches every message.
type filter struct {
	// tests are keyed by attribute name. Each of those attributes must pass at least one of its tests.
	tests map[string][]test
	// alternatives are the policies under $or. If there are any, one of them must match too.
	alternatives []filter
	// combinations is how many combinations of values the policy has, as SNS counts them.
	combinations int
}

func parseFilter(policy []byte) (filter, error) {
	if len(policy) == 0 {
		return filter{}, nil
	}
	var conditions map[string][]json.RawMessage
	if err := json.Unmarshal(policy, &conditions); err != nil {
		return filter{}, fmt.Errorf("read the filter policy: %w", err)
	}
	f := filter{tests: map[string][]test{}, combinations: 1}
	for name, choices := range conditions {
		count := 0
		for _, choice := range choices {
			added, err := f.add(name, choice)
			if err != nil {
				return filter{}, err
			}
			count += added
		}
		f.combinations *= count
	}
	if len(f.tests) > maxFilterKeys || f.combinations == 0 || f.combinations > maxCombinations {
		return filter{}, errors.New("a filter policy has at most 5 keys, and from 1 to 150 combinations of values")
	}
	return f, nil
}

// add adds one allowed value or operator for the named key, and returns how many combinations it counts as.
func (f *filter) add(name string, choice json.RawMessage) (int, error) {
	if name == "$or" {
		alternative, err := parseFilter(choice)
		f.alternatives = append(f.alternatives, alternative)
		return alternative.combinations, err
	}
	var decoded any
	_ = json.Unmarshal(choice, &decoded) // it is part of a valid document
	t := testOf(decoded)
	if t == nil {
		return 0, fmt.Errorf("the filter policy has %s, which is not a value or an operator that the local stack knows", choice)
	}
	f.tests[name] = append(f.tests[name], t)
	return 1, nil
}

func (f filter) matches(attributes map[string]attribute) bool {
	for name, tests := range f.tests {
		values := attributes[name].values()
		if !slices.ContainsFunc(tests, func(t test) bool { return slices.ContainsFunc(values, t) }) {
			return false
		}
	}
	return f.alternatives == nil || slices.ContainsFunc(f.alternatives, func(a filter) bool { return a.matches(attributes) })
}

// values returns the attribute's values as a filter sees them. SNS's filters treat a binary attribute as absent.
func (a attribute) values() []any {
	switch a.dataType {
	case "String.Array":
		var elements []any
		_ = json.Unmarshal([]byte(a.value), &elements) // a value that is not an array matches nothing
		return elements
	case "String":
		return []any{a.value}
	case "Number":
		number, _ := strconv.ParseFloat(a.value, 64) // Publish has checked it
		return []any{number}
	}
	return []any{absent{}}
}
