package sidingcdk

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// startReadingLast orders the deploy so that nothing reads from an existing queue, topic or broker until everything else
// exists. A rollback deletes the queues that the deploy created, so if a deploy fails, those queues should still be empty.
//
// To do this, the resources that read depend on the stage's manifest, and the manifest depends on the other resources. The
// consumers' mappings also depend on all of the watcher's mappings, because if Lambda refuses any mapping, the whole stack is
// rolled back.
func (s *Stage) startReadingLast() {
	const mappingType = "AWS::Lambda::EventSourceMapping"
	var last []awscdk.CfnResource
	for _, consumer := range *s.Construct.Node().FindChild(new("Consumers")).Node().Children() {
		types := []string{"AWS::SNS::Subscription"}
		if p, _ := s.plan.Consumer(*consumer.Node().Id()); p.SQS == nil || p.SQS.Existing != nil {
			types = append(types, mappingType, "AWS::CloudFormation::CustomResource")
		}
		last = append(last, resourcesOf(consumer, types...)...)
	}
	if s.Watcher != nil {
		watching := resourcesOf(s.Construct.Node().FindChild(new(watcherID)), mappingType)
		for _, r := range last {
			if *r.CfnResourceType() == mappingType {
				for _, w := range watching {
					r.Node().AddDependency(w)
				}
			}
		}
		last = append(last, watching...)
	}
	if len(last) == 0 {
		return
	}
	manifest := cfn(s.Construct.Node().FindChild(new("Manifest")))
	// These types depend on the roles, the storage and the network, so those need not be listed. Alarms are not listed either,
	// because they have few dependencies and are created early anyway.
	for _, r := range resourcesOf(s.Construct, "AWS::Lambda::Function", "AWS::IAM::ManagedPolicy", "AWS::SQS::QueuePolicy",
		"AWS::S3::BucketPolicy", "AWS::Glue::Table", "AWS::Athena::NamedQuery") {
		manifest.Node().AddDependency(r)
	}
	for _, r := range last {
		r.Node().AddDependency(manifest)
	}
}

// resourcesOf returns the resources under scope that have one of the types.
func resourcesOf(scope constructs.IConstruct, types ...string) (found []awscdk.CfnResource) {
	for _, c := range *scope.Node().FindAll(constructs.ConstructOrder_PREORDER) {
		if r, ok := c.(awscdk.CfnResource); ok && slices.Contains(types, *r.CfnResourceType()) {
			found = append(found, r)
		}
	}
	return found
}
