package sidingcdk

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const stageFileExt = ".yaml"

// Synth runs a complete CDK app. It synthesizes the stage file in dir that `-c stage=NAME` names. For a retained stage, it also
// keeps a record of the stage in dir, and refuses any later edit that could lose messages.
func Synth(dir string) (err error) {
	defer jsii.Close()
	defer recoverCDK(&err)

	app := awscdk.NewApp(nil)
	name, _ := app.Node().TryGetContext(new("stage")).(string)
	p, err := loadStage(dir, name)
	if err != nil {
		return err
	}
	record, err := p.CheckChanges(filepath.Join(dir, name+stageFileExt))
	if err != nil {
		return err
	}
	if _, err := NewStack(app, p, Props{}); err != nil {
		return err
	}
	app.Synth(nil)
	return record.Save()
}

// NewStack creates a new stack that contains the stage. If the stage file sets an account or a region, the stack uses them.
func NewStack(scope constructs.Construct, p *plan.Plan, props Props) (_ *Stage, err error) {
	defer recoverCDK(&err)
	stack := awscdk.NewStack(scope, new(settings.StackName(p.Stage)), &awscdk.StackProps{
		Description: new("Siding stage " + p.Stage + ": consumers, their queues and the letter archive"),
		Env:         &awscdk.Environment{Account: optional(p.Account), Region: optional(p.Region)},
	})
	// Silence cfn-lint's warning W3005, about a redundant DependsOn.
	// CDK makes each function depend on the role that it already refers to, which is harmless and cannot be turned off.
	stack.AddMetadata(new("cfn-lint"), map[string]any{"config": map[string]any{"ignore_checks": []any{"W3005"}}})
	return NewStage(stack, "Siding", p, props)
}

func loadStage(dir, name string) (*plan.Plan, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("find the stage files: %w", err)
	}
	var stages []string
	for _, file := range files {
		if stage, ok := strings.CutSuffix(file.Name(), stageFileExt); ok {
			stages = append(stages, stage)
		}
	}
	choices := fmt.Sprintf("%s has %s", dir, strings.Join(stages, ", "))
	switch {
	case len(stages) == 0:
		return nil, fmt.Errorf("%s has no stage file: add NAME%s", dir, stageFileExt)
	case name == "":
		return nil, fmt.Errorf("name a stage with `-c stage=NAME`: %s", choices)
	case !slices.Contains(stages, name):
		return nil, fmt.Errorf("there is no stage %q: %s", name, choices)
	}
	return plan.Load(filepath.Join(dir, name+stageFileExt))
}
