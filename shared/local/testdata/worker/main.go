// Command worker is a consumer that says which processes handled each message.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/siding-dlq/siding/shared/consumer"
)

func main() {
	consumer.Start(func(_ context.Context, m consumer.Message[[]byte]) error {
		fmt.Printf("%s ran in %d under %d\n", m.Body, os.Getpid(), os.Getppid())
		return nil
	})
}
