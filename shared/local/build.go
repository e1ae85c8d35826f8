package local

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/plan"
)

func (s *Stack) targetOf(f plan.Function) fakelambda.Target {
	return fakelambda.Target{Package: f.Package, Debug: s.debugs(f.Name)}
}

// buildAll builds each of the functions' targets once, several at a time.
func (s *Stack) buildAll(ctx context.Context, functions []plan.Function) (map[fakelambda.Target]*fakelambda.Binary, error) {
	binaries := map[fakelambda.Target]*fakelambda.Binary{}
	var builds errgroup.Group
	builds.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range functions {
		target, binary := s.targetOf(f), new(fakelambda.Binary)
		if binaries[target] != nil {
			continue
		}
		binaries[target] = binary
		builds.Go(func() (err error) {
			if *binary, err = s.builder.Build(ctx, target); err != nil {
				return fmt.Errorf("function %s: %w", f.Name, err)
			}
			return nil
		})
		// The first build runs alone. With an empty build cache, parallel builds would each compile
		// the packages that they share.
		if i == 0 && builds.Wait() != nil {
			break
		}
	}
	return binaries, builds.Wait()
}
