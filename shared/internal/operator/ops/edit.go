package ops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/payload"
)

// EditWarning returns a warning to confirm if the letter's body is JSON and the edited body is not. Otherwise it returns "".
func (p *ReplayPlan) EditWarning(ctx context.Context, body string) (warning string, _ error) {
	text := payload.Text(body)
	syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage)))
	if !broken {
		return "", nil
	}
	_, places := p.items()
	err := p.stage.search(Filter{}).load(ctx, slices.Collect(maps.Values(places)), func(l archive.Stored) error {
		if json.Valid([]byte(payload.Text(l.Message.Body))) {
			line := 1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
			warning = fmt.Sprintf("The letter's body is JSON, and the edited body is not. Line %d: %s.", line, syntax)
		}
		return nil
	})
	return warning, err
}
