// Command whoami prints the account, region and caller of the user's credentials.
// scripts/e2e shows them and asks for confirmation before it uses the credentials.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/siding-dlq/siding/shared/e2e"
)

func main() {
	a, err := e2e.OwnAccount(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(a.ID, a.Config.Region, a.Caller)
}
