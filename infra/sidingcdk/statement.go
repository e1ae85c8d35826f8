package sidingcdk

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
)

// statement allows actions on resources. It is a plain Go struct and not a CDK object, so that statements can be merged and
// measured against IAM's size limit for a policy.
type statement struct {
	actions, resources []string
	// The condition, if there is one.
	operator, key string
	values        []string
}

// allow returns a statement that allows actions on resources. It skips any resource that is "", as an unset ARN in the plan is.
func allow(actions []string, resources ...string) statement {
	return statement{actions: actions, resources: slices.DeleteFunc(slices.Clone(resources), func(r string) bool { return r == "" })}
}

func (s statement) when(operator, key string, values ...string) statement {
	s.operator, s.key, s.values = operator, key, values
	return s
}

func (s statement) props() *awsiam.PolicyStatementProps {
	props := &awsiam.PolicyStatementProps{Actions: jsii.Strings(s.actions...), Resources: jsii.Strings(s.resources...)}
	if s.operator != "" {
		props.Conditions = &map[string]any{s.operator: map[string]any{s.key: jsii.Strings(s.values...)}}
	}
	return props
}

// grant adds statements to the policy of a function or a role.
func grant(who awsiam.IGrantable, statements ...statement) {
	principal := who.GrantPrincipal()
	for _, s := range mergeStatements(statements) {
		principal.AddToPrincipalPolicy(awsiam.NewPolicyStatement(s.props()))
	}
}

// mergeStatements combines statements that differ only in resources or only in condition values, and
// drops those with no resource.
func mergeStatements(statements []statement) (fewer []statement) {
	for _, s := range statements {
		i := slices.IndexFunc(fewer, func(other statement) bool {
			return slices.Equal(s.actions, other.actions) && s.operator == other.operator && s.key == other.key &&
				(slices.Equal(s.values, other.values) || slices.Equal(s.resources, other.resources))
		})
		switch {
		case len(s.resources) == 0:
		case i < 0:
			fewer = append(fewer, s)
		default:
			fewer[i].resources, fewer[i].values = appendMissing(fewer[i].resources, s.resources), appendMissing(fewer[i].values, s.values)
		}
	}
	return fewer
}

func appendMissing(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

const (
	// maxManagedPolicy is IAM's limit, in characters.
	maxManagedPolicy = 6144
	// These are upper bounds on the JSON syntax of a policy, a statement and a condition, in characters.
	policyOverhead, statementOverhead, conditionOverhead = 40, 45, 25
	// longestARN is an upper bound on the resolved length of a token that is not in longestPseudo.
	longestARN = 130
)

var (
	// token matches CDK's placeholder for a value that is known only at deploy time. It captures the name of a pseudo parameter.
	token = regexp.MustCompile(`\$\{Token\[(?:AWS\.(\w+))?[^\]]*\]\}`)
	// longestPseudo holds upper bounds on the lengths of the pseudo parameters in ARNs.
	longestPseudo = map[string]int{"Partition": 10, "Region": 16, "AccountId": 12}
)

// splitIntoPolicies divides statements into groups that each fit in a managed policy.
func splitIntoPolicies(statements []statement) [][]statement {
	policies := [][]statement{nil}
	for _, s := range statements {
		last := len(policies) - 1
		if fuller := mergeStatements(append(slices.Clip(policies[last]), s)); sizeOf(fuller) <= maxManagedPolicy {
			policies[last] = fuller
		} else {
			policies = append(policies, []statement{s})
		}
	}
	return policies
}

func sizeOf(statements []statement) int {
	size := policyOverhead
	for _, s := range statements {
		size += statementOverhead
		if s.operator != "" {
			size += conditionOverhead + len(s.operator) + len(s.key)
		}
		for _, text := range slices.Concat(s.actions, s.resources, s.values) {
			size += len(text) + len(`"",`)
			for _, match := range token.FindAllStringSubmatch(text, -1) {
				size += cmp.Or(longestPseudo[match[1]], longestARN) - len(match[0])
			}
		}
	}
	return size
}
