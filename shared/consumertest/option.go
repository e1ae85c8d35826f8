package consumertest

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/plan"
)

// Option is [FromStage], [WithSettings] or any option of [consumer.Start]. Start ignores the first two.
type Option = consumer.Option

// stageConsumer says where a test's consumer gets its settings.
type stageConsumer struct {
	load     func() (*plan.Plan, error)
	consumer string
}

func (s stageConsumer) apply(o *adapt.Options) { o.Test = append(o.Test, s) }

// FromStage takes the settings of a consumer in a stage file, so that the test
// runs with the retry policy that is deployed.
func FromStage(path, consumer string) Option {
	return stageConsumer{func() (*plan.Plan, error) { return plan.Load(path) }, consumer}.apply
}

// WithSettings takes a consumer's settings as they are written in a stage file, such as "retry: {attempts: 5}" or "{timeout:
// 100ms}". Leave out the handler key.
func WithSettings(settings string) Option {
	return stageConsumer{func() (*plan.Plan, error) { return planWith(settings) }, "test"}.apply
}

// planWith returns the plan of a stage whose one consumer has the given settings.
func planWith(settings string) (*plan.Plan, error) {
	var document yaml.Node // a node keeps each value as it was typed
	if err := yaml.Unmarshal([]byte(settings), &document); err != nil {
		return nil, fmt.Errorf("settings: %w", err)
	}
	fields := &yaml.Node{Kind: yaml.MappingNode}
	if len(document.Content) > 0 {
		fields = document.Content[0]
	}
	if fields.Kind != yaml.MappingNode {
		return nil, errors.New(`settings must be keys and values, such as "timeout: 5s"`)
	}
	fields.Content = append(fields.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "handler"}, &yaml.Node{Kind: yaml.ScalarNode, Value: "./test"})
	stage, err := yaml.Marshal(map[string]any{"consumers": map[string]any{"test": fields}})
	if err != nil {
		return nil, fmt.Errorf("settings: %w", err)
	}
	return plan.Parse("test", "settings", stage)
}

func planOf(o adapt.Options) (*plan.Plan, plan.Consumer, error) {
	if len(o.Test) > 1 {
		return nil, plan.Consumer{}, errors.New("give either FromStage or WithSettings, once")
	}
	if len(o.Test) == 0 {
		WithSettings("")(&o)
	}
	option := o.Test[0].(stageConsumer)
	p, err := option.load()
	if err != nil {
		return nil, plan.Consumer{}, err
	}
	if c, ok := p.Consumer(option.consumer); ok {
		// The consumer's dead-letter handlers are not part of the test, so its letters go only to the archive.
		c.Routes = nil
		p.Consumers = []plan.Consumer{c}
		return p, c, nil
	}
	return nil, plan.Consumer{}, fmt.Errorf("stage %s has no consumer %q", p.Stage, option.consumer)
}
