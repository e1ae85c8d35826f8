package outside

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
)

// step is an upgrade step from CHANGELOG.md, as an edit of one of a project's files.
type step struct {
	// changelog is text that the step has there.
	changelog        string
	file, old, fresh string
}

// releases has the steps that upgrade testdata/RELEASE/project. That release's init wrote the project,
// and its tests passed. Of its copy of Siding, only go.mod is kept. Beside it, stateful.json has the
// queues, tables and bucket that its stage prod synthesized then. These files never change.
var releases = map[string][]step{
	"v1": {
		{"Set `alarms.email`", "infra/stages/prod.yaml", "# alarms:\n#   email:", "alarms:\n  email:"},
	},
	"v2": {
		{"`consumer.FlushTelemetry` replaces `consumer.AfterBatch`", "functions/webhooks/main.go", "AfterBatch", "FlushTelemetry"},
		{"return `consumer.RetryAfter(wait, err)`", "functions/webhooks/main.go", "return err\n", "return consumer.RetryAfter(0, err)\n"},
		{"set `RunIfUnknown`", "functions/payments/main.go", "Key:", "RunIfUnknown: true, Key:"},
		{"Expect `Parked`", "functions/payments/main_test.go", "next.Discarded", "next.Parked"},
		{"the same `accept_expire_after`", "infra/stages/prod.yaml", "  billing:\n", "  billing:\n    accept_expire_after: 365d\n"},
		{"add `kafka.network.route_tables`", "infra/stages/prod.yaml", "      network:\n", "      network:\n        route_tables: [rtb-0a1b2c3d]\n"},
	},
}

// upgrade takes a release's steps, and checks that the project passes its tests and keeps its data.
func upgrade(t *testing.T, siding, release string) {
	project, saved := shell{t: t, dir: t.TempDir()}, shell{t: t, dir: filepath.Join("testdata", release)}
	require.NoError(t, os.CopyFS(project.dir, os.DirFS(filepath.Join(saved.dir, "project"))))
	changelog := shell{t: t, dir: testkit.Root(t)}.read("CHANGELOG.md")
	for _, s := range releases[release] {
		require.True(t, strings.Contains(changelog, s.changelog), "CHANGELOG.md lacks the step %q", s.changelog)
		require.Contains(t, project.read(s.file), s.old)
		project.write(s.file, strings.Replace(project.read(s.file), s.old, s.fresh, 1))
	}
	const removed, kept = module + "/functions/removed", module + "/functions/drill"
	project.run("go", "mod", "edit", "-tool="+removed, "-tool="+kept)

	project.run(siding, "init", "--library-only")
	assert.NotContains(t, project.read("go.mod"), removed)
	assert.Contains(t, project.read("go.mod"), kept)
	assert.Regexp(t, `ok\s+example.com/shop/functions/payments`, project.run("go", "test", "-vet=off", "./functions/..."))

	project.run(testkit.Require(t, "cdk"), "synth", "--quiet", "--no-notices", "-c", "stage=prod")
	assert.Contains(t, project.read("infra/stages/prod.record.json"), "siding-prod-payments-dlq")
	before := statefulResources(t, saved.read("stateful.json"))
	require.NotEmpty(t, before)
	after := statefulResources(t, project.read("cdk.out/siding-prod.template.json"))
	require.Subset(t, slices.Collect(maps.Keys(after)), slices.Collect(maps.Keys(before)))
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
