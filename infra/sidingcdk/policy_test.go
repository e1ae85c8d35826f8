package sidingcdk_test

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// policy judges requests as IAM does, for the part of the language that the
// templates use. A policy that uses more fails the test that reads it.
type policy []statement

type statement struct {
	Effect           string
	Action, Resource any
	Principal        any
	Condition        map[string]map[string]any
}

// keys are a request's condition keys.
type keys = map[string][]string

type request struct {
	action, resource string
	keys             keys
}

var operators = map[string]func(want, got []string) bool{
	"Bool":         anyEqual,
	"StringEquals": anyEqual,
	"ArnEquals":    anyEqual,
	"ArnLike": func(want, got []string) bool {
		return slices.ContainsFunc(got, func(value string) bool { return like(want, value) })
	},
	"ArnNotLike": func(want, got []string) bool {
		return !slices.ContainsFunc(got, func(value string) bool { return like(want, value) })
	},
	// True of a request without the key, as in IAM.
	"ForAllValues:StringLike": func(want, got []string) bool {
		return !slices.ContainsFunc(got, func(value string) bool { return !like(want, value) })
	},
}

func anyEqual(want, got []string) bool {
	return slices.ContainsFunc(got, func(value string) bool { return slices.Contains(want, value) })
}

// compiled holds each pattern's expression, as a run's calls number thousands.
var compiled sync.Map

func like(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		expression, ok := compiled.Load(pattern)
		if !ok {
			expression = regexp.MustCompile(`(?s)^` + strings.NewReplacer(`\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(pattern)) + `$`)
			compiled.Store(pattern, expression)
		}
		return expression.(*regexp.Regexp).MatchString(value)
	})
}

func (s statement) matches(r request) bool {
	if !like(texts(s.Action), r.action) || !like(texts(s.Resource), r.resource) {
		return false
	}
	for operator, conditions := range s.Condition {
		for key, want := range conditions {
			if !operators[operator](texts(want), r.keys[key]) {
				return false
			}
		}
	}
	return true
}

func (p policy) says(effect string, r request) bool {
	return slices.ContainsFunc(p, func(s statement) bool { return s.Effect == effect && s.matches(r) })
}

func (p policy) denies(r request) bool { return p.says("Deny", r) }

func (p policy) allows(r request) bool { return p.says("Allow", r) && !p.denies(r) }

func policyIn(t *testing.T, r resource) policy {
	t.Helper()
	for _, fields := range decode[struct{ Statement []map[string]any }](t, r.Properties["PolicyDocument"]).Statement {
		for field := range fields {
			require.Contains(t, []string{"Sid", "Effect", "Action", "Resource", "Principal", "Condition"}, field)
		}
	}
	p := decode[struct{ Statement policy }](t, r.Properties["PolicyDocument"]).Statement
	for _, s := range p {
		for operator := range s.Condition {
			require.Contains(t, operators, operator)
		}
	}
	return p
}

// roleOf returns a function's role, which must have no policy out of sight.
func (tpl template) roleOf(t *testing.T, function string) resource {
	t.Helper()
	role := tpl.named(t, "AWS::IAM::Role", tpl.named(t, typeFunction, function).Properties["Role"].(string))
	require.NotContains(t, role.Properties, "ManagedPolicyArns")
	require.Empty(t, tpl.where(typeManaged, "Roles", role.id))
	return role
}

func (tpl template) policyResource(t *testing.T, function string) resource {
	t.Helper()
	return only(t, tpl.where(typePolicy, "Roles", tpl.roleOf(t, function).id))
}

// policyOf returns all that a function may do.
func (tpl template) policyOf(t *testing.T, function string) (p policy) {
	t.Helper()
	role := tpl.roleOf(t, function)
	for _, inline := range decode[[]map[string]any](t, role.Properties["Policies"]) {
		p = append(p, policyIn(t, resource{Properties: inline})...)
	}
	for _, r := range tpl.where(typePolicy, "Roles", role.id) {
		p = append(p, policyIn(t, r)...)
	}
	return p
}

// policyFor returns all that the policies named in one of the stack's outputs allow a person.
func (tpl template) policyFor(t *testing.T, who string) (p policy) {
	t.Helper()
	for id := range strings.FieldsSeq(tpl.output(t, who+"Policies")) {
		p = append(p, policyIn(t, tpl.Resources[id])...)
	}
	// A condition on a resource's tag becomes the list of the resources that meet it.
	for i, s := range p {
		if want, ok := s.Condition["StringEquals"]["aws:ResourceTag/siding:operator"]; ok {
			var tagged []any
			for id, r := range tpl.Resources {
				if like(texts(s.Resource), tpl.arnOf(id)) && slices.Contains(texts(want), tagsOf(t, r)["siding:operator"]) {
					tagged = append(tagged, tpl.arnOf(id))
				}
			}
			p[i].Resource, p[i].Condition = tagged, nil
		}
	}
	return p
}

// grantedTo returns the statements of a resource's policy that name a service.
func (p policy) grantedTo(service string) policy {
	return slices.DeleteFunc(slices.Clone(p), func(s statement) bool {
		principal, _ := s.Principal.(map[string]any)
		return principal["Service"] != service
	})
}

// permission is one action on one resource pattern.
type permission struct{ action, resource string }

func (p policy) permissions() (all []permission) {
	for _, s := range p {
		for _, action := range texts(s.Action) {
			for _, resource := range texts(s.Resource) {
				if s.Effect == "Allow" {
					all = append(all, permission{action, resource})
				}
			}
		}
	}
	return all
}

// without returns p less one permission.
func (p policy) without(removed permission) (rest policy) {
	for _, s := range p {
		for _, action := range texts(s.Action) {
			for _, resource := range texts(s.Resource) {
				if (permission{action, resource}) != removed {
					rest = append(rest, statement{Effect: s.Effect, Action: action, Resource: resource, Condition: s.Condition})
				}
			}
		}
	}
	return rest
}
