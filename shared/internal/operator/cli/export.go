package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

const (
	formatEvent = "event"
	formatJSONL = "jsonl"
	formatCSV   = "csv"
)

var formats = []string{formatEvent, formatJSONL, formatCSV}

func (a *app) exportCommand() *cobra.Command {
	var format string
	verb := &cobra.Command{
		Use:   "export [ID...]",
		Short: "Print a letter as a Lambda event, or many as JSON Lines or CSV",
		Long: `With one id, prints the letter's message as a Lambda event, for siding invoke or for
RunEvent in a test. Otherwise it prints the selected letters as JSON Lines.

CSV is for spreadsheets, and is not exact. Cells are cut at 16,000 characters, and one
that looks like a formula gets a leading apostrophe. The output starts with the UTF-8
byte order mark, which Excel needs.`,
		Example: `  siding export 3f2a9c1e --stage prod > event.json
  siding export --stage prod --since yesterday --format csv > letters.csv`,
	}
	filter := a.addFilter(verb)
	a.addReveal(verb)
	verb.Flags().StringVar(&format, "format", "", "the `FORMAT`: "+ops.Join(formats))
	completeFlag(verb, "format", completeFrom(formats))
	verb.RunE = func(verb *cobra.Command, ids []string) error { return a.export(verb.Context(), ids, filter, format) }
	return verb
}

func (a *app) export(ctx context.Context, ids []string, flags *filterFlags, format string) error {
	if len(ids) == 1 && !a.json {
		format = cmp.Or(format, formatEvent)
	}
	switch format = cmp.Or(strings.ToLower(format), formatJSONL); {
	case !slices.Contains(formats, format):
		return usagef("--format cannot be %q: choose from %s", format, ops.Join(formats))
	case format == formatEvent && len(ids) != 1:
		return usagef("an event is of one letter: give its id")
	case format != formatJSONL && a.json:
		return usagef("--json prints JSON Lines, so it cannot go with --format %s", format)
	}
	stage, filter, err := a.openLetters(ctx, flags.parse, ids)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(a.stdout, outputBuffer)
	count, sheet := 0, csv.NewWriter(out)
	anyMasked := false
	damage, err := stage.Each(ctx, filter, func(l ops.Letter) error {
		l, masked := a.viewOf(stage).Mask(l)
		anyMasked = anyMasked || masked
		switch count++; {
		case format == formatEvent:
			event, err := stage.Event(l)
			if err == nil {
				_, err = fmt.Fprintln(out, printable(strings.TrimSpace(string(event))))
			}
			return err
		case format == formatJSONL:
			return writeJSONLine(out, l)
		case count == 1:
			return cmp.Or(startCSV(out), sheet.Write(csvRow(l)))
		default:
			return sheet.Write(csvRow(l))
		}
	})
	sheet.Flush()
	err = cmp.Or(err, sheet.Error(), out.Flush())
	a.noteMasked(anyMasked)
	if err == nil {
		a.noteSearch(filter, count)
	}
	switch {
	case err != nil || count > 0:
	case format == formatEvent:
		err = fmt.Errorf("letter %q does not meet the filters", ids[0])
	case format == formatCSV:
		err = startCSV(a.stdout)
		fallthrough
	default:
		a.notef("No letters match.")
	}
	return errors.Join(err, damage.Err())
}

var csvHeader = []string{"id", "consumer", "status", "failed_at", "reason", "attempts", "replay", "cause_id", "cause", "error", "key", "body"}

// startCSV writes the header after a byte order mark, without which Excel does not read the file as UTF-8.
func startCSV(w io.Writer) error {
	_, err := fmt.Fprintln(w, "\ufeff"+strings.Join(csvHeader, ","))
	return err
}

func csvRow(l ops.Letter) (row []string) {
	for _, value := range []any{
		l.ID, l.Consumer, l.Status, l.FailedAt.UTC().Format(time.RFC3339), l.Reason, l.Attempts, l.Replay, l.CauseID, l.Cause, l.Error, l.Message.Key, l.Message.Body,
	} {
		row = append(row, inertCell(fmt.Sprint(value)))
	}
	return row
}

// maxCell keeps a cell under Excel's limit of 32,767 UTF-16 units. A longer cell
// overflows into a new row, where it could start a formula.
const maxCell = 16000

// formulaStart matches text that a spreadsheet would run as a formula. It also matches
// after a semicolon, tab or line break, which start a cell in some locales.
var formulaStart = regexp.MustCompile(`(^|[;\t\n])([\pZ"` + joiners + `]*[` + formulaSigns + `])`)

const formulaSigns = "-=+@＝＋－＠"

// inertCell escapes text so that a spreadsheet cannot run it as a formula.
func inertCell(text string) string {
	// Truncate first, because the pattern is slow. Escaping only lengthens text, so the dropped part could not have fit
	// anyway.
	text = printable(cutRunes(text, maxCell+1))
	if strings.ContainsAny(text, formulaSigns) {
		text = formulaStart.ReplaceAllString(text, "$1'$2")
	}
	return cutRunes(text, maxCell)
}

// cutRunes cuts text to at most the given number of runes. A cell's limit is on its length, not on its display width.
func cutRunes(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}
