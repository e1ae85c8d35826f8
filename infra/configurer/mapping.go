package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
)

// mappingSettings describe a RabbitMQ mapping. CloudFormation gives every property as text.
type mappingSettings struct {
	Function, Broker, VirtualHost, Queue string
	BatchSize                            int32 `json:",string"`
	Secret                               string
}

func (m mappingSettings) readsSameQueue(other mappingSettings) bool {
	return m.Function == other.Function && m.Broker == other.Broker && m.VirtualHost == other.VirtualHost && m.Queue == other.Queue
}

// updateMapping applies a new batch size or secret to the mapping. The attributes that it returns always hold the values that
// the mapping was created with. The template passes those attributes to the mapping, so CloudFormation sees no change and does
// not attempt the update itself.
func (c configurer) updateMapping(ctx context.Context, id string, m mappingSettings, before *mappingSettings) (_ string, attributes map[string]any, err error) {
	if before == nil || !m.readsSameQueue(*before) {
		id = fmt.Sprint(m.BatchSize, " ", m.Secret)
	} else {
		err = c.applyToMapping(ctx, m, *before)
	}
	batchSize, secret, _ := strings.Cut(id, " ")
	return id, map[string]any{"BatchSize": batchSize, "Secret": secret}, err
}

func (c configurer) applyToMapping(ctx context.Context, m, before mappingSettings) error {
	mappings, err := c.mappings(ctx, m.Function, m.Broker)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(mappings, func(each types.EventSourceMappingConfiguration) bool { return slices.Contains(each.Queues, m.Queue) })
	if i < 0 {
		return fmt.Errorf("function %s has no mapping on queue %s to update", m.Function, m.Queue)
	}
	update := &lambda.UpdateEventSourceMappingInput{UUID: mappings[i].UUID, BatchSize: &m.BatchSize}
	if m.Secret != before.Secret {
		update.SourceAccessConfigurations = []types.SourceAccessConfiguration{{Type: types.SourceAccessTypeBasicAuth, URI: &m.Secret}}
	}
	_, err = c.lambda.UpdateEventSourceMapping(ctx, update)
	return err
}

// mappings returns the mappings from a source to a function. It works even if the function has been deleted.
func (c configurer) mappings(ctx context.Context, function, sourceARN string) (found []types.EventSourceMappingConfiguration, _ error) {
	pages := lambda.NewListEventSourceMappingsPaginator(c.lambda, &lambda.ListEventSourceMappingsInput{EventSourceArn: &sourceARN})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, m := range page.EventSourceMappings {
			if strings.HasSuffix(aws.ToString(m.FunctionArn), ":function:"+function) && aws.ToString(m.State) != "Deleting" {
				found = append(found, m)
			}
		}
	}
	return found, nil
}
