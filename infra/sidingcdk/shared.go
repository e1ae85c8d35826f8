package sidingcdk

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
)

// addSharedFunctions makes Siding's own functions, which serve every consumer.
func (s *Stage) addSharedFunctions() {
	p := s.plan
	s.Archiver = s.newSharedFunction("Archiver", p.Archiver, s.importAlarms(), slices.Concat(s.archiverStatements(), s.summaryStatements(), s.adoptedArchiverStatements())...)
	s.addSummarySchedule()
	s.allowPollerChecks()
	if s.FailureBucket != nil {
		s.importFailures()
	}
	if p.Timer != nil {
		s.Timer = s.newSharedFunction("Timer", *p.Timer, nil, s.readerStatement(*p.Timer, mappingActions))
	}
	if p.Publish != nil {
		s.Publish = s.newSharedFunction("Publish", p.Publish.Function, []alarm{serverErrorAlarm(p.Publish.Function)})
		s.PublishURL = s.Publish.AddFunctionUrl(&awslambda.FunctionUrlOptions{AuthType: awslambda.FunctionUrlAuthType_AWS_IAM})
		output(s.Construct, "PublishURL", "Takes a signed POST to api/message/send", *s.PublishURL.Url())
	}
}

func (s *Stage) newSharedFunction(id string, f plan.Function, more []alarm, statements ...statement) awslambda.Function {
	scope := constructs.NewConstruct(s.Construct, &id)
	function := s.newFunction(scope, f, statements...)
	alarms := s.newAlarms(scope, f.Name, append(s.functionAlarms(f, ""), more...))
	s.panels = append(s.panels, panel{f.Name, alarms, functionGraph(f)})
	return function
}
