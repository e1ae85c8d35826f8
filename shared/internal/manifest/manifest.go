// Package manifest reads the SSM parameters in which a deployed stage lists its
// resources, consumers and topics.
package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/siding-dlq/siding/shared/settings"
)

// ErrNotDeployed means that SSM has no parameters for the stage.
var ErrNotDeployed = errors.New("not deployed")

// Manifest describes a deployed stage.
type Manifest struct {
	settings.Stage
	// Consumers are sorted by name.
	Consumers []settings.DeployedConsumer
	// Targets holds every consumer and topic that can be published to.
	Targets settings.Targets
}

// Read returns a stage's manifest. It needs ssm:GetParametersByPath on /siding/STAGE.
func Read(ctx context.Context, cfg aws.Config, stage string) (m Manifest, err error) {
	m.Targets.ByName = map[string]settings.Target{}
	in := &ssm.GetParametersByPathInput{Path: new(settings.ManifestPath(stage)), Recursive: new(true)}
	for pages := ssm.NewGetParametersByPathPaginator(ssm.NewFromConfig(cfg), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return m, fmt.Errorf("read the SSM parameters under %s: %w", *in.Path, err)
		}
		for _, p := range page.Parameters {
			if err := m.add(stage, aws.ToString(p.Name), []byte(aws.ToString(p.Value))); err != nil {
				return m, fmt.Errorf("%s is not as Siding wrote it: %w", aws.ToString(p.Name), err)
			}
		}
	}
	if m.Name == "" {
		return m, ErrNotDeployed
	}
	slices.SortFunc(m.Consumers, func(a, b settings.DeployedConsumer) int { return cmp.Compare(a.Name, b.Name) })
	return m, nil
}

func (m *Manifest) add(stage, parameter string, value []byte) (err error) {
	switch name := path.Base(parameter); parameter {
	case settings.StageParameter(stage):
		err = json.Unmarshal(value, &m.Stage)
		m.Targets.Stage, m.Targets.Bucket = m.Name, m.Bucket
	case settings.ConsumerParameter(stage, name):
		var c settings.DeployedConsumer
		err = json.Unmarshal(value, &c)
		m.Consumers, m.Targets.ByName[name] = append(m.Consumers, c), c.Target()
	case settings.TopicParameter(stage, name):
		var t settings.Target
		err = json.Unmarshal(value, &t)
		m.Targets.ByName[name] = t
	}
	return err
}
