// Package deployed finds a stage's consumers and topics in its SSM parameters, for a
// publisher that runs outside the stage. It is separate from package publisher so that
// functions inside a stage do not link the SSM client.
package deployed

import (
	"context"
	"errors"
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/manifest"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/siding-dlq/siding/shared/settings"
)

// Targets returns all of a stage's targets, for publisher.New. It needs
// ssm:GetParametersByPath on /siding/STAGE.
func Targets(ctx context.Context, cfg aws.Config, stage string) (settings.Targets, error) {
	m, err := manifest.Read(ctx, cfg, stage)
	if errors.Is(err, manifest.ErrNotDeployed) {
		err = fmt.Errorf("stage %q is %w in %s for these credentials", stage, err, cfg.Region)
	}
	return m.Targets, err
}
