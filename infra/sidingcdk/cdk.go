package sidingcdk

import (
	"fmt"
	"runtime"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// recoverCDK converts a panic to an error, because CDK reports errors by panicking. A runtime.Error is a bug in Go code, so
// recoverCDK panics again with it to keep the stack trace.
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

// days returns a duration of n days. For zero, which means "never" in the plan, it returns nil.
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

// useGenericType gives a custom resource the type AWS::CloudFormation::CustomResource, which AWS treats like a Custom:: type.
// The moto emulator skips the generic type, but would wait for ever on a Custom:: type.
func useGenericType(customResource constructs.IConstruct) {
	cfn(customResource).AddOverride(new("Type"), "AWS::CloudFormation::CustomResource")
}
