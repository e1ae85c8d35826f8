package sidingcdk

import (
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/siding-dlq/siding/shared/settings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
)

// exemption says why a cdk-nag rule does not apply to a resource.
type exemption struct {
	rule, reason string
	// If `only` is set, it is a regular expression, and only matching findings are exempt. The rule still checks what users
	// add.
	only string
}

// anyResource exempts a policy's statements on "*".
func anyResource(reason string) exemption {
	return exemption{rule: "IAM5", only: `^Resource::\*$`, reason: reason}
}

// exempt records exemptions as resource metadata, which cdk-nag reads.
// This works in a user's CDK app too, and adds no dependency on cdk-nag.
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

// exemptWildcards tells cdk-nag to ignore a wildcard that Siding puts in a role's policy. Wildcards in a stage file's grants
// are still reported.
func exemptWildcards(role awsiam.IRole, e exemption) {
	exempt(cfn(role.Node().FindChild(new("DefaultPolicy"))), e)
}

func archivePrefixes() exemption {
	prefixes := regexp.QuoteMeta(settings.LettersPrefix) + "|" + regexp.QuoteMeta(settings.SummariesPrefix) + "|" + regexp.QuoteMeta(settings.SpillsPrefix) + "([^/]+/)?|" +
		regexp.QuoteMeta(settings.ParkedPrefix) + "[^/]+/"
	return exemption{
		rule:   "IAM5",
		only:   `^Resource::<\w*Archive\w+\.Arn>\/(` + strings.ReplaceAll(prefixes, "/", `\/`) + `)\*$`,
		reason: "Object keys are made at run time, so access is by prefix.",
	}
}

func payloadObjects(bucket string) exemption {
	return exemption{
		rule:   "IAM5",
		only:   `^Resource::arn:.+:s3:::` + regexp.QuoteMeta(bucket) + `\/\*$`,
		reason: "Producers choose the keys of their payloads.",
	}
}
