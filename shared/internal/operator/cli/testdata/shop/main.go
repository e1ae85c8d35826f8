// Command shop is a consumer with three bugs, until its folder has a file called
// "fixed". It appends each message that it handles to the file "handled" there.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/message"
)

type order struct {
	N      int  `json:"n"`
	Mended bool `json:"mended"`
}

var bugs = []string{"card %d was declined", "item %d is out of stock", "order %d has no address"}

func main() { consumer.Start(handle) }

func handle(_ context.Context, m consumer.Message[order]) error {
	folder := os.Getenv("FOLDER")
	if _, err := os.Stat(filepath.Join(folder, "fixed")); err != nil && !m.Body.Mended {
		return consumer.Permanent(fmt.Errorf(bugs[m.Body.N%len(bugs)], m.Body.N))
	}
	line, err := json.Marshal(map[string]any{
		"n": m.Body.N, "attempt": m.Attempt, "replay": m.IsReplay,
		"message": message.Message{ID: m.ID, Body: m.Raw, Key: m.Key, Attributes: m.Attributes},
	})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(folder, "handled"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}
