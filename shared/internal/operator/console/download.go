package console

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/payload"
)

// download returns a handler that sends a letter's content as an attachment, so that the browser never renders it.
func (c *Console) download(content func(ops.Letter) (data []byte, extension string, err error)) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		l, _, damage, err := c.find(r)
		if err != nil {
			return errors.Join(err, damage.Err())
		}
		if l.MessageLost != "" {
			return refusef(http.StatusNotFound, "The letter has no message: %s", l.MessageLost)
		}
		data, extension, err := content(l.Letter)
		if err != nil {
			return err
		}
		if l.Masked {
			extension = ".masked" + extension
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", fileName(l.Letter)+extension))
		_, _ = w.Write(data) // fails only if the browser has gone
		return nil
	}
}

var unsafeInName = regexp.MustCompile(`[^\w-]+`)

// fileName names a letter's files. It keeps the end of a long ID, which is usually the part that differs.
func fileName(l ops.Letter) string {
	const most = 100
	return unsafeInName.ReplaceAllLiteralString(l.Consumer+"-"+l.ID[max(0, len(l.ID)-most):], "_")
}

func bodyFile(l ops.Letter) (data []byte, extension string, _ error) {
	body := l.Message.Body
	if strings.HasPrefix(body, payload.GzipMagic) {
		return []byte(body), ".gz", nil
	}
	return []byte(body), map[string]string{kindJSON: ".json", kindText: ".txt", kindBinary: ".bin"}[kindOf(payload.Text(body))], nil
}

func (c *Console) eventFile(l ops.Letter) (data []byte, extension string, err error) {
	data, err = c.stage.Event(l)
	return data, ".event.json", err
}
