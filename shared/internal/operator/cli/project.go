package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/siding-dlq/siding/shared/plan"
)

// loadStage finds the project that contains the working folder, and reads one of its stage files.
func loadStage(stage string) (root string, p *plan.Plan, err error) {
	if root, err = projectRoot(); err != nil {
		return "", nil, err
	}
	file := stageFile(root, stage)
	p, err = plan.Load(file)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no stage %q: check --stage, or write %s", stage, file)
	} else if _, wrong := errors.AsType[*plan.Error](err); wrong {
		err = fmt.Errorf("the stage file has problems:\n%w", err)
	}
	return root, p, err
}

func stageFile(root, stage string) string {
	return filepath.Join(root, "infra", "stages", stage+".yaml")
}

func projectRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("there is no go.mod in %s or above it: run this inside a project, as it builds the functions, or start one with `siding init`", start)
		}
	}
}
