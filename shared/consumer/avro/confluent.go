package avro

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/framing"
)

// FromRegistry returns a decoder for Avro data in Confluent's framing. It fetches each writer's schema once from the registry at
// registryURL, and resolves it against readerSchema. That is the schema of the handler's type, as JSON. A user name and password
// in the URL are sent as basic authentication. While the registry is unreachable, the decoder's error is [consumer.Unavailable].
func FromRegistry(registryURL, readerSchema string) (consumer.Decoder, error) {
	base, err := url.Parse(registryURL)
	if err != nil || base.Host == "" || (base.Scheme != "https" && base.Scheme != "http") {
		return nil, errors.New("the schema registry's address is not an http or https URL") // err would quote its password
	}
	return decoderFrom(confluent{base}, readerSchema)
}

// confluent is a registry with Confluent's API. It uses only the part of that API that Redpanda and Apicurio also support.
type confluent struct{ base *url.URL }

// reference names a schema that another one uses.
type reference struct {
	Subject string
	Version int
}

func (confluent) split(body string) (id, data string, err error) { return framing.Confluent(body) }

func (confluent) name(id string) string {
	return strconv.FormatUint(uint64(binary.BigEndian.Uint32([]byte(id))), 10)
}

func (c confluent) fetch(ctx context.Context, name string) ([]string, error) {
	return c.follow(ctx, c.base.JoinPath("schemas", "ids", name), "schema "+name, map[reference]bool{})
}

// follow fetches the schema at address, and then the schemas that it references, skipping any that are in the seen map. In the
// result, the referenced schemas come first.
func (c confluent) follow(ctx context.Context, address *url.URL, what string, seen map[reference]bool) (texts []string, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, unavailable(errors.Unwrap(err)) // without the URL
	}
	var answer struct {
		Schema, SchemaType string
		References         []reference
		ErrorCode          int `json:"error_code"`
	}
	switch status, err := ask(http.DefaultClient, request, &answer); {
	case err != nil:
		return nil, err
	// The codes are for a missing subject, version and schema. Any other 404 may come from a wrong URL.
	case status == http.StatusNotFound && 40401 <= answer.ErrorCode && answer.ErrorCode <= 40403:
		return nil, fmt.Errorf("the registry has no %s", what)
	case status != http.StatusOK:
		return nil, unavailable(fmt.Errorf("HTTP %d", status))
	case answer.Schema == "":
		return nil, unavailable(errNoSchema)
	case answer.SchemaType != "" && answer.SchemaType != "AVRO":
		return nil, fmt.Errorf("%s is %.20s, not Avro", what, answer.SchemaType)
	}
	for _, ref := range answer.References {
		if seen[ref] {
			continue
		}
		seen[ref] = true
		address := c.base.JoinPath("subjects", url.PathEscape(ref.Subject), "versions", strconv.Itoa(ref.Version))
		address.RawQuery = "deleted=true" // old messages still use a version that was soft-deleted
		used, err := c.follow(ctx, address, fmt.Sprintf("version %d of subject %q", ref.Version, ref.Subject), seen)
		if err != nil {
			return nil, err
		}
		texts = append(texts, used...)
	}
	return append(texts, answer.Schema), nil
}
