package sidingcdk

import (
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/plan"
)

// defaultVirtualHost is the virtual host that a mapping reads if it does not name one.
const defaultVirtualHost = "/"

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
	props := &awslambda.CfnEventSourceMappingProps{
		EventSourceArn:             &r.BrokerARN,
		Queues:                     jsii.Strings(r.Queue),
		SourceAccessConfigurations: &[]any{accessBy("BASIC_AUTH", r.SecretARN)},
	}
	if r.VirtualHost == defaultVirtualHost {
		r.stage.newMapping(c.Construct, c.Function, "BrokerMapping", r.Mapping, props)
		return
	}
	// Lambda refuses an update that includes VIRTUAL_HOST, and CloudFormation includes it in every update.
	// So the template always keeps the mapping's original batch size and secret, and the configurer applies any later changes.
	function := c.plan.Function.Name
	first := r.stage.configure(c.Construct, "MappingSettings", map[string]any{"Mapping": map[string]any{
		"Function": function, "Broker": r.BrokerARN, "VirtualHost": r.VirtualHost, "Queue": r.Queue,
		"BatchSize": strconv.Itoa(r.Mapping.BatchSize), "Secret": r.SecretARN,
	}}, r.stage.updateMappingsStatement(function))
	// Lambda checks that the role can read a new secret.
	first.Node().AddDependency(role)
	props.SourceAccessConfigurations = &[]any{accessBy("BASIC_AUTH", *first.GetAttString(new("Secret"))), accessBy("VIRTUAL_HOST", r.VirtualHost)}
	r.stage.newMapping(c.Construct, c.Function, "BrokerMapping", r.Mapping, props).AddPropertyOverride(new("BatchSize"), first.GetAtt(new("BatchSize")))
}

func (r rabbitMQSource) publishStatements() []statement {
	return r.stage.secretStatements(r.SecretKeyARN, r.SecretARN)
}
