package avro

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/google/uuid"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/framing"
)

// FromGlue is [FromRegistry] for the AWS Glue Schema Registry of the function's account and
// region. Set glue_schemas in the stage file, so that the function may read it.
func FromGlue(readerSchema string) (consumer.Decoder, error) {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	endpoint := "https://glue." + cfg.Region + ".amazonaws.com"
	if strings.HasPrefix(cfg.Region, "cn-") {
		endpoint += ".cn"
	}
	return decoderFrom(glue{cfg, cmp.Or(os.Getenv("AWS_ENDPOINT_URL_GLUE"), aws.ToString(cfg.BaseEndpoint), endpoint)}, readerSchema)
}

// glue is the AWS Glue Schema Registry. It builds its one request by hand, because the SDK's Glue client is among the largest
// to compile.
type glue struct {
	aws      aws.Config
	endpoint string
}

func (glue) split(body string) (id, data string, err error) { return framing.Glue(body) }

func (glue) name(id string) string { return uuid.UUID([]byte(id)).String() }

func (g glue) fetch(ctx context.Context, name string) ([]string, error) {
	request, err := g.getSchemaVersion(ctx, name)
	if err != nil {
		return nil, unavailable(err)
	}
	var answer struct {
		SchemaDefinition, DataFormat string
		Error                        string `json:"__type"`
	}
	switch status, err := ask(cmp.Or[httpClient](g.aws.HTTPClient, http.DefaultClient), request, &answer); {
	case err != nil:
		return nil, err
	case strings.Contains(answer.Error, "EntityNotFoundException"):
		return nil, fmt.Errorf("the Glue registry in %s has no schema version %s", g.aws.Region, name)
	case strings.Contains(answer.Error, "AccessDenied"):
		return nil, unavailable(errors.New("glue:GetSchemaVersion is denied: set glue_schemas to true for the consumer"))
	case status != http.StatusOK:
		return nil, unavailable(fmt.Errorf("HTTP %d %.100s", status, answer.Error))
	case answer.SchemaDefinition == "":
		return nil, unavailable(errNoSchema)
	case answer.DataFormat != "AVRO":
		return nil, fmt.Errorf("schema %s is %.20s, not Avro", name, answer.DataFormat)
	}
	return []string{answer.SchemaDefinition}, nil
}

func (g glue) getSchemaVersion(ctx context.Context, id string) (*http.Request, error) {
	body := `{"SchemaVersionId":"` + id + `"}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.endpoint, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", "AWSGlue.GetSchemaVersion")
	credentials, err := g.aws.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	return request, v4.NewSigner().SignHTTP(ctx, credentials, request, hash, "glue", g.aws.Region, time.Now())
}
