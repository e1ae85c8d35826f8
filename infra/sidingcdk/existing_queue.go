package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/customresources"

	"github.com/siding-dlq/siding/shared/plan"
)

// prepareExistingQueue sets the queue's attributes, or tells its owner to.
func (s *Stage) prepareExistingQueue(c *Consumer, q plan.ConsumerQueue, mapping awslambda.EventSourceMapping) {
	attributes := q.Attributes(*c.DLQ.QueueArn())
	visibility, redrive := attributes["VisibilityTimeout"], attributes["RedrivePolicy"]
	if q.Existing.Configure {
		// Nothing is undone on delete. CloudFormation deletes last, so if another
		// consumer took the queue over, that would remove the new redrive policy.
		mapping.Node().AddDependency(s.callAWS(c.Construct, "ConfigureSource", c.Source.QueueArn(), &customresources.AwsSdkCall{
			Service: new("SQS"),
			Action:  new("SetQueueAttributes"),
			Parameters: map[string]any{
				"QueueUrl":   c.Source.QueueUrl(),
				"Attributes": map[string]any{"VisibilityTimeout": visibility, "RedrivePolicy": redrive},
			},
		}))
		return
	}
	owner := "The owner of " + q.Name + " must set its "
	output(c.Construct, "SetVisibilityTimeout", owner+"VisibilityTimeout to this", visibility)
	output(c.Construct, "SetRedrivePolicy", owner+"RedrivePolicy to this", redrive)
	// Outputs come too late for this one, as Lambda refuses a mapping on a queue
	// whose visibility timeout is shorter than the function's.
	awscdk.Annotations_Of(c.Construct).AddInfo(new(
		owner + "VisibilityTimeout to " + visibility + " before the deploy, and its RedrivePolicy to the stack's output after it."))
}
