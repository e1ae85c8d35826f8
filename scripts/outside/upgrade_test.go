package outside

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
)

// upgradeFirstRelease upgrades testdata/v1/project, which the first release's init wrote. Of its
// copy of Siding, only go.mod is kept. testdata/v1/stateful.json is what its stage prod synthesized
// then, cut down to the queues, tables and bucket. Those two files never change.
func upgradeFirstRelease(t *testing.T, siding string) {
	project := shell{t: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(project.dir, os.DirFS("testdata/v1/project")))
	const removed, kept = module + "/functions/removed", module + "/functions/drill"
	project.run("go", "mod", "edit", "-tool="+removed, "-tool="+kept)

	project.run(siding, "init", "--library-only")
	assert.NotContains(t, project.read("go.mod"), removed)
	assert.Contains(t, project.read("go.mod"), kept)
	assert.Regexp(t, `ok\s+example.com/shop/functions/payments`, project.run("go", "test", "./functions/..."))

	project.run(testkit.Require(t, "cdk"), "synth", "--quiet", "--no-notices", "-c", "stage=prod")
	assert.Contains(t, project.read("infra/stages/prod.record.json"), "siding-prod-payments-dlq")
	before := statefulResources(t, shell{t: t, dir: "testdata/v1"}.read("stateful.json"))
	require.NotEmpty(t, before)
	after := statefulResources(t, project.read("cdk.out/siding-prod.template.json"))
	require.ElementsMatch(t, slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	for id, was := range before {
		assert.Equal(t, was.withoutUpdates(), after[id].withoutUpdates(), id)
		assert.Subset(t, after[id].lifecycleRules(), was.lifecycleRules(), "%s must keep its letters as long as it did", id)
	}
}

// updatedInPlace are the properties that have changed since the first release. CloudFormation
// updates them without replacing the resource, and tests in infra/sidingcdk check their values.
var updatedInPlace = []string{"MaximumMessageSize", "RedrivePolicy", "LifecycleConfiguration"}

type resource struct {
	Type, DeletionPolicy, UpdateReplacePolicy string
	Properties                                map[string]any
}

func (r resource) withoutUpdates() resource {
	r.Properties = maps.Clone(r.Properties)
	for _, name := range updatedInPlace {
		delete(r.Properties, name)
	}
	return r
}

func (r resource) lifecycleRules() []any {
	configuration, _ := r.Properties["LifecycleConfiguration"].(map[string]any)
	rules, _ := configuration["Rules"].([]any)
	return rules
}

// statefulResources returns a template's queues, tables and buckets, by logical id.
func statefulResources(t *testing.T, text string) map[string]resource {
	t.Helper()
	var template struct{ Resources map[string]resource }
	require.NoError(t, json.Unmarshal([]byte(text), &template))
	maps.DeleteFunc(template.Resources, func(_ string, r resource) bool {
		return !slices.Contains([]string{"AWS::SQS::Queue", "AWS::DynamoDB::Table", "AWS::DynamoDB::GlobalTable", "AWS::S3::Bucket"}, r.Type)
	})
	for id, r := range template.Resources {
		// This differs from Retain only while a resource is being created.
		r.DeletionPolicy = strings.Replace(r.DeletionPolicy, "RetainExceptOnCreate", "Retain", 1)
		template.Resources[id] = r
	}
	return template.Resources
}
