package local

import fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"

// Programs are the main packages that a stack builds besides the plan's. A
// project's go.mod must list them as tools.
var Programs = []string{fakelambda.EmulatorPackage, storesPackage}
