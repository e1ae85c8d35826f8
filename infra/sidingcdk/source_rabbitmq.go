package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/plan"
)

// rabbitMQSource is a queue on Amazon MQ, for which CDK has no event source construct.
type rabbitMQSource struct {
	baseSource
	stage *Stage
	plan.RabbitMQSource
}

func (r rabbitMQSource) connect(c *Consumer) {
	role := c.Function.Role()
	allowPollerVPC(role)
	grant(role, append(r.stage.secretStatements(r.SecretKeyARN, r.SecretARN), allow([]string{"mq:DescribeBroker"}, r.BrokerARN))...)
	r.stage.newBrokerMapping(c, "BrokerMapping", r.Mapping, &awslambda.CfnEventSourceMappingProps{
		EventSourceArn:             &r.BrokerARN,
		Queues:                     jsii.Strings(r.Queue),
		SourceAccessConfigurations: &[]any{accessBy("BASIC_AUTH", r.SecretARN), accessBy("VIRTUAL_HOST", r.VirtualHost)},
	})
}

func (r rabbitMQSource) publishStatements() []statement {
	return r.stage.secretStatements(r.SecretKeyARN, r.SecretARN)
}
