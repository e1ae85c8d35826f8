package plan

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	regionPattern    = `[a-z]{2,4}(?:-[a-z]+)+-\d{1,2}`
	partitionPattern = `aws(?:-[a-z]+)*`
)

var (
	accountFormat = newFormat(`\d{12}`, "an account id of 12 digits")
	regionFormat  = newFormat(regionPattern, "a region such as eu-west-1")
	policyFormat  = newFormat(`(?:arn:`+partitionPattern+`:iam::(?:\d{12}|aws):policy/)?(?:[\w+=,.@-]+/)*[\w+=,.@-]{1,128}`,
		"the name or the ARN of a managed policy (arn:aws:iam::ACCOUNT:policy/NAME)")
	// IAM does not accept an alias in place of a key.
	keyFormat = newFormat(`arn:`+partitionPattern+`:kms:`+regionPattern+`:\d{12}:key/[\w-]+`,
		"the ARN of a KMS key (arn:aws:kms:REGION:ACCOUNT:key/ID)")
)

const (
	defaultLogRetentionDays = 30
	archiverMemoryMB        = 256
	defaultArchiverTimeout  = time.Minute
)

// logRetentionDays are the periods that CloudWatch Logs offers.
var logRetentionDays = []int{
	1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653,
}

func readStage(stage string, root *field) *Plan {
	if err := CheckStageName(stage); err != nil {
		root.doc.problems = append(root.doc.problems, Problem{Message: err.Error()})
	}
	s := root.section("account", "region", "kms_key", "retain", "log_retention", "alarms", "archive", "consumers", "topics", "publish",
		"permissions_boundary", "tags", "tracing", "layers", "steps_taken")
	p := &Plan{
		Stage:               stage,
		Account:             s["account"].text(accountFormat),
		Region:              s["region"].text(regionFormat),
		Retain:              s["retain"].boolean(true),
		LogRetentionDays:    readLogRetention(s["log_retention"]),
		PermissionsBoundary: s["permissions_boundary"].text(policyFormat),
		Tags:                readTags(s["tags"], nil),
		TableName:           settings.ResourceName(stage, "ledger"),
	}
	p.StepsTaken = s["steps_taken"].text(editCodeFormat)
	p.KMSKeyARN = p.readARN(s["kms_key"], keyFormat)
	p.readAlarmTopic(s["alarms"])
	common := readInstrumentation(s, p, instrumentation{})

	archive := s["archive"].section("versioned", "transitions", "expire_after", "timeout")
	p.Archive = readArchive(archive, p.Retain)
	p.Archiver = Function{
		Name:     settings.ResourceName(stage, settings.ArchiverName),
		Package:  ArchiverPackage,
		MemoryMB: archiverMemoryMB,
		Timeout:  archive["timeout"].duration(defaultArchiverTimeout, time.Second, maxFunctionTimeout),
	}

	entries := s["consumers"].entries()
	if len(entries) == 0 && valid(s["consumers"]) {
		s["consumers"].refuse("a stage needs at least one consumer")
	}
	if len(entries) > maxConsumers {
		s["consumers"].refuse("has %d entries, which is more than fit in a CloudFormation stack's %d resources; %s", len(entries), MaxStackResources, TooLargeAdvice)
		return p
	}
	// Read adopted DLQs first. They may lower the archiver's timeout, and the consumers' settings depend on that timeout.
	l := linker{Plan: p}
	var handled []*field
	for _, f := range entries {
		if isAdopted(f) {
			l.adopted = append(l.adopted, p.readAdopted(f, archive["timeout"]))
		} else {
			handled = append(handled, f)
		}
	}
	l.drafts = collect(handled, func(f *field) *draft { return p.readConsumer(f, common) })
	l.link(s)
	for _, f := range p.sharedFunctions() {
		common.applyTo(f)
	}
	return p
}

func readLogRetention(f *field) int {
	days := f.days(defaultLogRetentionDays)
	if next, offered := slices.BinarySearch(logRetentionDays, days); !offered {
		next = min(next, len(logRetentionDays)-1)
		f.refuse("CloudWatch Logs does not offer %dd; the nearest are %dd and %dd", days, logRetentionDays[next-1], logRetentionDays[next])
	}
	return days
}

// readARN reads the ARN of something that must be in the stage's region.
func (p *Plan) readARN(f *field, as format) string {
	text := f.text(as)
	if parsed, err := arn.Parse(text); err == nil && p.Region != "" && parsed.Region != p.Region {
		f.refuse("is in %s, but the stage's region is %s and they must be the same", parsed.Region, p.Region)
	}
	return text
}

// readOwnARN reads the ARN of something that must be in the stage's account too.
func (p *Plan) readOwnARN(f *field, as format, why string) string {
	text := p.readARN(f, as)
	if parsed, err := arn.Parse(text); err == nil && valid(f) && p.Account != "" && parsed.AccountID != p.Account {
		f.refuse("is in account %s and the stage is in %s, but %s", parsed.AccountID, p.Account, why)
	}
	return text
}
