// Command app is the CDK app that cdk.json runs: `cdk deploy -c stage=NAME`
// deploys infra/stages/NAME.yaml.
package main

import (
	"fmt"
	"os"

	"github.com/siding-dlq/siding/infra/sidingcdk"
)

func main() {
	if err := sidingcdk.Synth("infra/stages"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
