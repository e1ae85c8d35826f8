package plan

// MaxStackResources is how many resources CloudFormation allows a stack.
const MaxStackResources = 500

// TooLargeAdvice says what to do about a stage that does not fit in its stack.
const TooLargeAdvice = "move some consumers or adopted DLQs to a second stage"

// These count the resources that always exist. Optional settings add more, and CDK synthesis checks the exact total.
const (
	// sharedResources are the bucket, the ledger, the archiver and the like.
	sharedResources = 20
	// functionResources are a function, its role, policy and log group, and its manifest.
	functionResources = 5
	// functionAlarms counts the alarms that every consumer has, and archiveAlarms counts the extra ones that archiving adds.
	functionAlarms, archiveAlarms = 7, 2
	// adoptedResources are a mapping, a manifest and four alarms.
	adoptedResources = 6
	// failureResources are the failure bucket, its policy, and the import's rule, permission and alarm.
	failureResources = 5
	// watcherResources are a function, its role, policy and log group, and two alarms. Each topic adds a mapping.
	watcherResources = 6
	// maxConsumers limits the entries under consumers.
	// More would not fit in a stack, even if all were adopted DLQs, the smallest kind.
	maxConsumers = (MaxStackResources - sharedResources) / adoptedResources
)

// leastResources returns how many resources the stage needs at the least.
func (p *Plan) leastResources() int {
	total := sharedResources + adoptedResources*len(p.Adopted)
	if p.HasFailureBucket() {
		total += failureResources
	}
	if p.Watcher != nil {
		total += watcherResources + len(p.Watcher.Topics)
	}
	for _, c := range p.Consumers {
		total += functionResources + functionAlarms
		if c.ArchiveMapping != nil {
			total += archiveAlarms
		}
		for _, q := range p.QueuesOf(c) {
			if q.Existing == nil {
				total += 2 // the queue and its policy
			}
			if q.Mapping != nil {
				total++
			}
		}
	}
	return total
}

// maxArchiverARNBytes is the room in the archiver's IAM policy for the ARNs of its queues and their keys.
// A role's policy holds 10,240 characters, and the archiver's other statements take the rest.
const maxArchiverARNBytes = 7500

// importStatementBytes is how much of maxArchiverARNBytes the failure bucket's statements take, not counting each consumer's
// ARNs.
const importStatementBytes = 700

// checkFit refuses a stage that is too large for its stack or for the archiver's role.
func (l *linker) checkFit(consumers *field) {
	if !valid(consumers.parent) {
		return // the counts could be wrong
	}
	if total := l.leastResources(); total > MaxStackResources {
		consumers.refuse("need at least %d resources, and a CloudFormation stack holds %d; %s", total, MaxStackResources, TooLargeAdvice)
		return
	}
	at, size := l.longestLocations(), 0
	for _, c := range l.Consumers {
		arn, _ := at.Queue(c.DLQ)
		if size += len(arn) + len(`"",`); c.usesFailureBucket() {
			size += len(arn) + len(`"","arn:aws-us-gov:s3:::/spills//*",`) + len(at.Bucket) + len(c.Name) // for its send and spill permissions
		}
	}
	for _, name := range l.ArchiverSettings(at).HeldIn {
		arn, _ := at.Queue(Queue{Name: name})
		size += len(arn) + len(`"",`)
	}
	if l.HasFailureBucket() {
		size += importStatementBytes
	}
	var arns []string
	for _, a := range l.Adopted {
		arns = append(arns, a.ARN, a.KMSKeyARN)
	}
	if size += len(mustJSON(union(nil, arns))); size > maxArchiverARNBytes {
		consumers.refuse("have DLQs and keys whose ARNs take %d characters, and the archiver's IAM policy has room for %d; %s", size, maxArchiverARNBytes, TooLargeAdvice)
	}
}
