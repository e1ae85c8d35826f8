package outside

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
)

// upgradeFirstRelease upgrades testdata/v1/project, which the first release's init wrote. Of its
// copy of Siding, only go.mod is kept. testdata/v1/stateful.json is what its stage prod synthesized
// then, cut down to the queues, tables and bucket. Neither may change.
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
	assert.Equal(t, before, statefulResources(t, project.read("cdk.out/siding-prod.template.json")))
}

type resource struct {
	Type, DeletionPolicy, UpdateReplacePolicy string
	Properties                                map[string]any
}

// statefulResources returns a template's queues, tables and buckets, by logical id.
func statefulResources(t *testing.T, text string) map[string]resource {
	t.Helper()
	var template struct{ Resources map[string]resource }
	require.NoError(t, json.Unmarshal([]byte(text), &template))
	maps.DeleteFunc(template.Resources, func(_ string, r resource) bool {
		return !slices.Contains([]string{"AWS::SQS::Queue", "AWS::DynamoDB::Table", "AWS::DynamoDB::GlobalTable", "AWS::S3::Bucket"}, r.Type)
	})
	return template.Resources
}
