package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/siding-dlq/siding/shared/plan"
)

// prepareExistingQueue sets the queue's attributes, or tells the queue's owner to set them.
func (s *Stage) prepareExistingQueue(c *Consumer, q plan.ConsumerQueue, mapping awslambda.EventSourceMapping) {
	attributes := q.Attributes(*c.DLQ.QueueArn())
	visibility, redrive := attributes["VisibilityTimeout"], attributes["RedrivePolicy"]
	if q.Existing.Configure {
		// The id includes the queue's name. So changing sqs.arn replaces the resource, and deleting the old resource restores
		// the old queue's attributes.
		mapping.Node().AddDependency(s.configure(c.Construct, "Configure-"+q.Name, map[string]any{"Queue": map[string]any{
			"ARN": q.Existing.ARN, "URL": c.Source.QueueUrl(), "DLQ": c.DLQ.QueueArn(), "Function": q.Reader,
			"VisibilityTimeout": visibility, "RedrivePolicy": redrive, "Retention": attributes["MessageRetentionPeriod"],
		}}, allow([]string{"sqs:GetQueueAttributes", "sqs:SetQueueAttributes"}, q.Existing.ARN)))
		return
	}
	owner := "The owner of " + q.Name + " must set its "
	output(c.Construct, "SetVisibilityTimeout", owner+"VisibilityTimeout to this", visibility)
	output(c.Construct, "SetRedrivePolicy", owner+"RedrivePolicy to this", redrive)
	// Outputs appear only after the deploy, which is too late for the visibility timeout.
	// Lambda refuses to create the mapping if that timeout is shorter than the function's.
	awscdk.Annotations_Of(c.Construct).AddInfo(new(
		owner + "VisibilityTimeout to " + visibility + " before the deploy, and its RedrivePolicy to the stack's output after it."))
}
