package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	sqsDefaultVisibility = 30 * time.Second
	// adoptedWindow is the batching window of an adopted DLQ's mapping. It is short because the queue's visibility timeout is
	// often short. Also, a replay relies on the archiver to learn that a message has failed again.
	adoptedWindow = time.Second
	// visibilitySpare is the part of the visibility timeout that is kept for the batching window and for deleting a batch.
	visibilitySpare = 5 * time.Second
)

var errorAttributeFormat = newFormat(`[\w.-]{1,256}`, "the name of a message attribute")

// AdoptedDLQ is the dead-letter queue of a consumer that runs outside Siding.
// The stage archives and replays its letters, but neither creates nor changes the consumer's queues.
type AdoptedDLQ struct {
	// Name is the entry's key under consumers in the stage file. Its letters carry this name.
	Name string
	DLQ  Queue
	ARN  string
	// ReplayTo is the queue that its letters are replayed to. If there is none, ReplayTo and ReplayToARN are empty.
	ReplayTo    Queue
	ReplayToARN string
	// KMSKeyARN is the customer key that encrypts the queues, if any.
	KMSKeyARN string
	// ErrorAttribute names the message attribute that holds the error, if the stage file gives one.
	ErrorAttribute string
	// Mapping feeds the DLQ to the archiver.
	Mapping Mapping
	// Alarms has only DLQDepth and ArchiverStuck.
	Alarms Alarms
	Mask   settings.Mask
	Tags   map[string]string
}

// adoptedDraft is an AdoptedDLQ with the stage file's fields that later checks refer to.
type adoptedDraft struct {
	AdoptedDLQ
	at, arn, replayTo *field
}

// isAdopted reports whether an entry under consumers has sqs.dead_letters set to true.
// It records no problems, because the entry is read in full later.
func isAdopted(entry *field) bool {
	f := &field{doc: &document{}, node: entry.node}
	for _, key := range []string{"sqs", "dead_letters"} {
		if !f.is(yaml.MappingNode) {
			return false
		}
		entries := f.entries()
		i := slices.IndexFunc(entries, func(e *field) bool { return e.name == key })
		if i < 0 {
			return false
		}
		f = entries[i]
	}
	return f.boolean(false)
}

// readAdopted reads one adopted DLQ. Lambda refuses a mapping if the function's timeout exceeds the queue's visibility timeout.
// So readAdopted lowers the archiver's timeout to fit, unless the stage file sets that timeout.
func (p *Plan) readAdopted(f, archiveTimeout *field) adoptedDraft {
	fields := f.section("sqs", "visibility", "alarms", "mask", "tags", "accept_expire_after", "handler")
	fields["handler"].forbid("sqs.dead_letters adopts the DLQ of a consumer that runs elsewhere")
	s := fields["sqs"].section("arn", "dead_letters", "replay_to", "error_attribute", "kms_key", "retention")
	const ownAccount = "Siding's roles are granted only the queues of their own account"
	a := AdoptedDLQ{
		Name:           f.name,
		ARN:            p.readOwnARN(s["arn"].require("the ARN of the DLQ to adopt"), queueFormat, ownAccount),
		ReplayToARN:    p.readOwnARN(s["replay_to"], queueFormat, ownAccount),
		KMSKeyARN:      p.readARN(s["kms_key"], keyFormat),
		ErrorAttribute: s["error_attribute"].text(errorAttributeFormat),
		Mapping:        Mapping{BatchSize: archiveBatchSize, Window: adoptedWindow, MaxConcurrency: archiveConcurrency},
		Tags:           readTags(fields["tags"], p.Tags),
	}
	a.DLQ = Queue{
		Name:       settings.QueueNameOf(a.ARN),
		FIFO:       settings.IsFIFO(a.ARN),
		Visibility: fields["visibility"].duration(sqsDefaultVisibility, 2*visibilitySpare, 12*time.Hour),
		Retention:  s["retention"].duration(sqsDefaultRetention, minRetention, maxRetention),
	}
	if a.DLQ.FIFO {
		a.Mapping = Mapping{BatchSize: maxPlainBatch, MaxConcurrency: fifoArchiveConcurrency}
	}
	if a.ReplayToARN != "" {
		a.ReplayTo = Queue{Name: settings.QueueNameOf(a.ReplayToARN), FIFO: settings.IsFIFO(a.ReplayToARN)}
		if a.ReplayTo.FIFO != a.DLQ.FIFO && valid(s["arn"], s["replay_to"]) {
			s["replay_to"].refuse("must be FIFO if sqs.arn is, and standard if not, as a queue and its DLQ always are")
		}
	}
	if longest := a.DLQ.Visibility - visibilitySpare; !archiveTimeout.isSet() {
		p.Archiver.Timeout = min(p.Archiver.Timeout, longest)
	} else if p.Archiver.Timeout > longest && valid(archiveTimeout, fields["visibility"]) {
		fields["visibility"].refuse("is %s, too short for an archive.timeout of %s; raise the DLQ's visibility timeout to %s and give that here, or leave archive.timeout out",
			FormatDuration(a.DLQ.Visibility), FormatDuration(p.Archiver.Timeout), FormatDuration(p.Archiver.Timeout+visibilitySpare))
	}
	p.checkExpiryAccepted(fields["accept_expire_after"])
	a.Mask = readMask(fields["mask"])
	alarms := fields["alarms"].section("dlq_depth", "archiver_stuck")
	a.Alarms = Alarms{
		DLQDepth:      alarms["dlq_depth"].integer(1, 1, math.MaxInt32),
		ArchiverStuck: alarms["archiver_stuck"].duration(max(alarmGrace, 2*a.DLQ.Visibility), 2*minAlarmAge, maxArchiverStuck),
	}
	return adoptedDraft{a, f, s["arn"], s["replay_to"]}
}

// checkExpiryAccepted checks that an adopted DLQ confirms archive.expire_after, with its accept_expire_after setting. It must do
// so because the expiry may have been chosen for other consumers, or copied from another stage.
func (p *Plan) checkExpiryAccepted(f *field) {
	const harm = "archive.expire_after deletes this DLQ's messages after %dd, even open ones, and the archive has the only copy; " +
		"set this to %[1]dd to accept that, or set archive.expire_after to never"
	switch accepted, days := f.days(0), p.Archive.ExpireDays; {
	case days == 0 || !valid(f):
	case accepted == 0:
		f.refuse("is missing: "+harm, days)
	case accepted > days:
		f.refuse("is too long: "+harm, days)
	}
}

// linkAdopted checks the adopted DLQs against the rest of the stage, and adds them to the plan.
func (l *linker) linkAdopted() {
	// Compare queues by QueueKey, as the archiver does.
	owners := map[string]string{}
	for _, d := range l.drafts {
		for _, q := range l.QueuesOf(d.Consumer) {
			owners[settings.QueueKey(q.Name)] = "a queue of " + quote(d.Name)
		}
	}
	for _, a := range l.adopted {
		switch {
		case isInvalidName(a.Name):
			a.at.refuse("a consumer's name must be at most %d %s", maxFunctionName, nameFormat.want)
		case slices.Contains(reservedNames, a.Name):
			a.at.refuse("is the name of one of Siding's own functions; choose another")
		case slices.ContainsFunc(l.drafts, func(d *draft) bool { return slices.Contains(d.Formerly, a.Name) }):
			a.at.refuse("is also a former name of a consumer; choose another")
		case l.topicFields[a.Name] != nil:
			a.at.refuse("is also the name of a topic; rename one of them")
		}
		key := settings.QueueKey(a.ARN)
		if owner, taken := owners[key]; taken && valid(a.arn) {
			a.arn.refuse("is already %s", owner)
		}
		owners[key] = "the DLQ of " + quote(a.Name)
		l.Adopted = append(l.Adopted, a.AdoptedDLQ)
	}
	for _, a := range l.adopted {
		if owner, taken := owners[settings.QueueKey(a.ReplayToARN)]; taken && a.ReplayToARN != "" && valid(a.replayTo) {
			a.replayTo.refuse("is %s; give the queue that your own consumer reads, whose failures go to sqs.arn", owner)
		}
	}
	slices.SortFunc(l.Adopted, func(a, b AdoptedDLQ) int { return cmp.Compare(a.Name, b.Name) })
}

func (a AdoptedDLQ) forArchiver() settings.AdoptedQueue {
	return settings.AdoptedQueue{Key: settings.QueueKey(a.ARN), Consumer: a.Name, ErrorAttribute: a.ErrorAttribute}
}

func (a AdoptedDLQ) deployed(archiver string, at Locations) settings.DeployedConsumer {
	c := settings.DeployedConsumer{Name: a.Name, Function: archiver, Archived: true, Adopted: true, Mask: a.Mask, Queues: settings.Queues{DLQ: at.locate(a.DLQ)}}
	if a.ReplayToARN != "" {
		c.Queues.Source = at.locate(a.ReplayTo)
	}
	return c
}

// ConsumerNames returns, sorted, every consumer name that the stage's letters can carry.
// That includes former names and the names of adopted DLQs.
func (p *Plan) ConsumerNames() []string {
	names := collect(p.Adopted, func(a AdoptedDLQ) string { return a.Name })
	for _, c := range p.Consumers {
		names = append(append(names, c.Name), c.Formerly...)
	}
	return union(nil, names)
}
