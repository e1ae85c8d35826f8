package sidingcdk

import (
	"fmt"
	"runtime"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// recoverCDK converts a panic, which is how CDK reports errors, to an error. A runtime.Error is a bug
// in Go code, so it panics again to keep the stack.
func recoverCDK(err *error) {
	switch cause := recover().(type) {
	case nil:
	case runtime.Error:
		panic(cause)
	default:
		*err = fmt.Errorf("CDK: %v", cause)
	}
}

// optional returns a pointer to v, or nil for the zero value, which leaves it out of the template.
func optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func seconds(d time.Duration) awscdk.Duration { return awscdk.Duration_Seconds(new(d.Seconds())) }

// days returns a duration of n days, or nil for zero, which in the plan means never.
func days(n int) awscdk.Duration {
	if n == 0 {
		return nil
	}
	return awscdk.Duration_Days(new(float64(n)))
}

// cfn returns the CloudFormation resource behind a construct.
func cfn(c constructs.IConstruct) awscdk.CfnResource {
	return c.Node().DefaultChild().(awscdk.CfnResource)
}

// useGenericType gives a custom resource the type AWS::CloudFormation::CustomResource. AWS treats it
// the same. The moto emulator skips it, but would wait for ever on a Custom:: type.
func useGenericType(customResource constructs.IConstruct) {
	cfn(customResource).AddOverride(new("Type"), "AWS::CloudFormation::CustomResource")
}

// exemption says why a cdk-nag rule does not apply to a resource.
type exemption struct {
	rule, reason string
	// only, if set, is a regular expression for the findings that are exempt, so that the rule still
	// checks what users add.
	only string
}

// exempt records exemptions as resource metadata, which cdk-nag reads. That works in a user's own app
// too, without making it depend on cdk-nag.
func exempt(resource awscdk.CfnResource, exemptions ...exemption) {
	earlier, _ := resource.GetMetadata(new("cdk_nag")).(map[string]any)
	rules, _ := earlier["rules_to_suppress"].([]any)
	for _, e := range exemptions {
		rule := map[string]any{"id": "AwsSolutions-" + e.rule, "reason": e.reason}
		if e.only != "" {
			rule["applies_to"] = []any{map[string]any{"regex": "/" + e.only + "/"}}
		}
		rules = append(rules, rule)
	}
	resource.AddMetadata(new("cdk_nag"), map[string]any{"rules_to_suppress": rules})
}
