package plan

import (
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	maxStageName = 32
	// maxFunctionName is Lambda's limit.
	// A queue's name is at most 16 characters longer than its function's name, so it stays within SQS's limit of 80.
	maxFunctionName = 64
)

// nameFormat allows only names that are valid in a stack, a queue, an S3 prefix and a shell.
var nameFormat = newFormat(`[a-z][a-z0-9]*(?:-[a-z0-9]+)*`, "lower-case letters, digits and single hyphens, starting with a letter")

// reservedNames are the names of Siding's own functions.
var reservedNames = []string{"archiver", "timer", "publish", "topics"}

// CheckStageName returns an error if stage is not a valid name for a stage.
func CheckStageName(stage string) error {
	if len(stage) > maxStageName || !nameFormat.pattern().MatchString(stage) {
		return fmt.Errorf("the stage's name, %s, must be at most %d %s", quote(stage), maxStageName, nameFormat.want)
	}
	return nil
}

// checkNames checks each consumer's name, and checks that no two consumers would share a queue.
func (l *linker) checkNames() {
	// Names are compared without .fifo, and as if every consumer had a timer queue, so that changing a
	// setting later cannot cause a collision.
	owners := map[string]string{}
	for _, d := range l.drafts {
		owners[settings.RetryQueueName(l.Stage, d.Name, false)] = "the retry queue of " + quote(d.Name)
		owners[settings.TimerQueueName(l.Stage, d.Name)] = "the timer queue of " + quote(d.Name)
		owners[settings.DLQName(l.Stage, d.Name, false)] = "the DLQ of " + quote(d.Name)
	}
	for _, d := range l.drafts {
		for _, level := range d.levels() {
			if owner, taken := owners[level.Queue.Name]; taken {
				d.fields["priorities"].refuse("the queue of %s would have the same name as %s; rename one of them", quote(level.Priority), owner)
			}
			owners[level.Queue.Name] = "the queue of priority " + quote(level.Priority) + " of " + quote(d.Name)
		}
	}
	for _, d := range l.drafts {
		owner, taken := owners[settings.SourceQueueName(l.Stage, d.Name, false)]
		switch over := len(d.Function.Name) - maxFunctionName; {
		case !nameFormat.pattern().MatchString(d.Name):
			d.at.refuse("a consumer's name must be %s", nameFormat.want)
		case slices.Contains(reservedNames, d.Name):
			d.at.refuse("is the name of one of Siding's own functions; choose another")
		case over > 0 && len(l.Stage) <= maxStageName:
			d.at.refuse("makes a function name longer than Lambda's %d characters; shorten it by %d", maxFunctionName, over)
		case taken:
			d.at.refuse("its queue would have the same name as %s; rename one of them", owner)
		}
	}
	l.checkExistingQueues()
	l.checkSharedBrokers()
}

func (p *Plan) timerName() string { return settings.ResourceName(p.Stage, "timer") }
