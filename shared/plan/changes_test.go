package plan_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
)

const deployedStage = `retain: true
region: eu-west-1
kms_key: arn:aws:kms:eu-west-1:123456789012:key/one
archive: {expire_after: 365d}
topics: {events: {}}
consumers:
  plain: {handler: ./a, long_delays: true, table: {partition_key: id}, subscribe: [events]}
  levels: {handler: ./a, priorities: {urgent: 2, normal: 2, low: 2}}
  fifo: {handler: ./a, sqs: {fifo: true}, strict_order: true}
  theirs: {handler: ./a, sqs: {arn: "arn:aws:sqs:eu-west-1:123456789012:inbox", kms_key: "arn:aws:kms:eu-west-1:123456789012:key/own"}}
  stream: {handler: ./a, kafka: {topic: clicks, brokers: ["one:9092"], auth: none, start: latest}}
  own: {handler: ./a, kafka: {topic: views, cluster: create}}
  legacy: {accept_expire_after: 1d, sqs: {arn: "arn:aws:sqs:eu-west-1:123456789012:old-dlq", dead_letters: true, replay_to: "arn:aws:sqs:eu-west-1:123456789012:work", kms_key: "arn:aws:kms:eu-west-1:123456789012:key/dlq"}}
  rabbit: {handler: ./a, rabbitmq: {queue: jobs, broker: "arn:aws:mq:eu-west-1:123456789012:broker:mq:b-1", secret: "arn:aws:secretsmanager:eu-west-1:123456789012:secret:mq-AbC123"}}
`

// project is a folder with the stage file prod.yaml.
type project struct {
	t            *testing.T
	file, record string
}

func newProject(t *testing.T, text string) project {
	t.Helper()
	dir := t.TempDir()
	p := project{t, filepath.Join(dir, "prod.yaml"), filepath.Join(dir, "prod.record.json")}
	require.NoError(t, p.synth(text))
	return p
}

// synth saves the stage file, and does with it what cdk synth does.
func (p project) synth(text string) error {
	p.t.Helper()
	require.NoError(p.t, os.WriteFile(p.file, []byte(text), 0o600))
	loaded, err := plan.Load(p.file)
	require.NoError(p.t, err)
	record, err := loaded.CheckChanges(p.file)
	if err != nil {
		return err
	}
	return record.Save()
}

func (p project) refusal(text string) *plan.ChangeError {
	p.t.Helper()
	var refusal *plan.ChangeError
	require.ErrorAs(p.t, p.synth(text), &refusal)
	return refusal
}

func (p project) recorded() string {
	data, err := os.ReadFile(p.record)
	require.NoError(p.t, err)
	return string(data)
}

// edited returns deployedStage with each text replaced by the one after it.
func edited(t *testing.T, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		require.Contains(t, deployedStage, pairs[i])
	}
	return strings.NewReplacer(pairs...).Replace(deployedStage)
}

// stateful lists what a stage has that holds messages, data or a position.
func stateful(t *testing.T, text string) (all []any) {
	p, err := plan.Parse("prod", "prod.yaml", []byte(text))
	require.NoError(t, err)
	for _, c := range p.Consumers {
		for _, q := range p.QueuesOf(c) {
			all = append(all, [4]any{c.Name, q.Role, q.Name, q.FIFO})
		}
		if c.Table != nil {
			all = append(all, [3]string{c.Table.Name, c.Table.PartitionKey, c.Table.SortKey})
		}
		if k := c.Kafka; k != nil {
			all = append(all, []any{c.Name, k.Topic, k.GroupID, k.Brokers, k.ClusterARN, k.Start})
		}
		if r := c.RabbitMQ; r != nil {
			all = append(all, [4]string{c.Name, r.BrokerARN, r.VirtualHost, r.Queue})
		}
	}
	for _, a := range p.Adopted {
		all = append(all, [2]string{a.Name, a.ARN})
	}
	for _, topic := range p.Topics {
		all = append(all, topic.ResourceName)
	}
	return all
}

func TestSafeEditsAreAccepted(t *testing.T) {
	const levels = "  levels: {handler: ./a, priorities: {urgent: 2, normal: 2, low: 2}}\n"
	for name, pairs := range map[string][]string{
		"nothing":             nil,
		"a consumer's place":  {levels, "", "consumers:\n", "consumers:\n" + levels},
		"handlers and sizes":  {"handler: ./a", "handler: ./b, memory: 512, timeout: 20s"},
		"a new consumer":      {"consumers:\n", "consumers:\n  more: {handler: ./a}\n"},
		"a second group":      {"consumers:\n", "consumers:\n  audit: {handler: ./a, kafka: {topic: clicks, brokers: ['one:9092'], auth: none, start: latest}}\n"},
		"a new priority":      {"low: 2", "low: 2, lowest: 2"},
		"a timer and a table": {"levels: {", "levels: {long_delays: true, table: {partition_key: id}, "},
		"a table's TTL":       {"partition_key: id", "partition_key: id, ttl_attribute: until"},
		"strict order on":     {"stream: {", "stream: {strict_order: true, "},
		"the group spelt out": {"topic: clicks", "topic: clicks, group_id: siding-prod-stream"},
		"a new secret":        {"mq-AbC123", "other-AbC123"},
		"another replay_to":   {":work", ":tasks"},
		"a longer expiry":     {"365d", "never"},
		"a pinned account":    {"retain: true", `account: "123456789012"`},
		"an unpinned region":  {"region: eu-west-1\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			after := edited(t, pairs...)
			require.NoError(t, newProject(t, deployedStage).synth(after))
			assert.Subset(t, stateful(t, after), stateful(t, deployedStage))
		})
	}
}

func TestUnsafeEditsAreRefused(t *testing.T) {
	const keptGroup = "topic: clicks, group_id: siding-prod-stream"
	for name, c := range map[string]struct {
		pairs       []string
		field, says string
		forbidden   bool
	}{
		"a Kafka rename":                {[]string{"stream:", "river:"}, "consumers.stream", "`kafka.group_id: siding-prod-stream`", true},
		"a Kafka rename from latest":    {[]string{"stream:", "river:", "topic: clicks", keptGroup}, "consumers.stream", "a partition that has no offset", true},
		"a Kafka rename in its group":   {[]string{"stream:", "river:", "topic: clicks", keptGroup, "latest", "earliest"}, "consumers.stream", "delete-event-source-mapping", false},
		"a rename on the own cluster":   {[]string{"own:", "mine:"}, "consumers.own", "siding-prod-own to siding-prod-mine", true},
		"a rename":                      {[]string{"levels: {", "ranks: {formerly: [levels], "}, "consumers.levels", "is renamed to ranks. Nothing would read or watch siding-prod-levels,", false},
		"a rename with a table":         {[]string{"plain:", "simple:"}, "consumers.plain", "siding-prod-plain-table", false},
		"a RabbitMQ rename":             {[]string{"rabbit:", "hare:"}, "consumers.rabbit", "`formerly: [rabbit]`", false},
		"a removal":                     {[]string{"  fifo:", "  # fifo:"}, "consumers.fifo", "parked messages would never run", false},
		"the last of the own cluster":   {[]string{"  own:", "  # own:"}, "consumers", "still billed", false},
		"FIFO off":                      {[]string{"{fifo: true}, strict_order: true", "{fifo: false}"}, "consumers.fifo", "siding-prod-fifo.fifo", false},
		"Kafka unordered":               {[]string{"topic: clicks", "topic: clicks, ordered: false"}, "consumers.stream", "--no-enabled", false},
		"provisioned on":                {[]string{"topic: clicks", "topic: clicks, provisioned: true"}, "consumers.stream.kafka.provisioned", "siding pause stream", false},
		"strict order off":              {[]string{", strict_order: true", ""}, "consumers.fifo.strict_order", "parked in S3", false},
		"a priority removed":            {[]string{", low: 2", ""}, "consumers.levels", "siding-prod-levels-low", false},
		"another default priority":      {[]string{"levels: {", "levels: {default_priority: low, "}, "consumers.levels", "siding-prod-levels-low", false},
		"long delays off":               {[]string{"long_delays: true, ", ""}, "consumers.plain", "siding-prod-plain-timer", false},
		"a table removed":               {[]string{"table: {partition_key: id}, ", ""}, "consumers.plain.table", "with its items", false},
		"a table's keys":                {[]string{"partition_key: id", "partition_key: id, sort_key: at"}, "consumers.plain.table", "new, empty table", true},
		"a topic renamed":               {[]string{"events", "news"}, "topics", "siding-prod-events", false},
		"another queue":                 {[]string{":inbox", ":outbox"}, "consumers.theirs", ":inbox, where any backlog", false},
		"an existing queue for an own":  {[]string{"levels: {", "levels: {sqs: {arn: 'arn:aws:sqs:eu-west-1:123456789012:x'}, "}, "consumers.levels", "watch siding-prod-levels,", false},
		"another key of a queue":        {[]string{"key/own", "key/new"}, "consumers.theirs.sqs.kms_key", "key/own", false},
		"another kind of source":        {[]string{`kafka: {topic: clicks, brokers: ["one:9092"], auth: none, start: latest}`, "sqs: {fifo: true}"}, "consumers.stream", "in place of topic clicks", false},
		"another topic":                 {[]string{"clicks", "taps"}, "consumers.stream", "would stay on topic clicks", true},
		"another topic and start":       {[]string{"clicks", "taps", "latest", "earliest"}, "consumers.stream", "would stay on topic clicks", true},
		"another group":                 {[]string{"topic: clicks", "topic: clicks, group_id: g"}, "consumers.stream", "as group siding-prod-stream", true},
		"other brokers":                 {[]string{"one:9092", "two:9092"}, "consumers.stream", "On another cluster", false},
		"another start":                 {[]string{"latest", "earliest"}, "consumers.stream.kafka.start", "replaces the mapping", false},
		"another RabbitMQ queue":        {[]string{"jobs", "tasks"}, "consumers.rabbit", `would stay on queue "jobs"`, true},
		"another virtual host":          {[]string{"queue: jobs", "queue: jobs, virtual_host: v"}, "consumers.rabbit", "virtual host /", true},
		"another RabbitMQ broker":       {[]string{"b-1", "b-2"}, "consumers.rabbit", "would stay unread", false},
		"dead letters on":               {[]string{"{handler: ./a, rabbitmq: {", "{rabbitmq: {dead_letters: true, endpoint: 'amqps://mq', "}, "consumers.rabbit", "switches dead_letters", false},
		"a rename on an existing queue": {[]string{"theirs:", "ours:"}, "consumers.theirs", "Remove the redrive policy", false},
		"an adopted DLQ renamed":        {[]string{"legacy:", "older:"}, "consumers.legacy", "is renamed to older", false},
		"an adopted DLQ removed":        {[]string{"  legacy:", "  # legacy:"}, "consumers.legacy", "no longer adopts", false},
		"another adopted DLQ":           {[]string{"old-dlq", "new-dlq"}, "consumers.legacy.sqs.arn", ":old-dlq. Nothing would archive", false},
		"an adopted DLQ's key":          {[]string{"key/dlq", "key/new"}, "consumers.legacy.sqs.kms_key", "key/dlq", false},
		"another key":                   {[]string{"key/one", "key/two"}, "kms_key", "key/one", false},
		"no key":                        {[]string{"\nkms_key", "\n# kms_key"}, "kms_key", "key/one", false},
		"a shorter expiry":              {[]string{"365d", "36d"}, "archive.expire_after", "deletes every older letter", false},
		"another region":                {[]string{"eu-west-1", "eu-west-2"}, "region", "a second stack", false},
		"retain off":                    {[]string{"retain: true", "retain: false"}, "retain", "later edits are not checked", false},
	} {
		t.Run(name, func(t *testing.T) {
			p, after := newProject(t, deployedStage), edited(t, c.pairs...)
			before := p.recorded()
			refusal := p.refusal(after)
			assert.Equal(t, c.field, refusal.Hazards[0].Field)
			assert.ErrorContains(t, refusal, c.says)
			assert.ErrorContains(t, refusal, "If the old form was never deployed")
			assert.Equal(t, before, p.recorded())
			if require.Equal(t, c.forbidden, refusal.Code == ""); !c.forbidden {
				assert.ErrorContains(t, refusal, "steps_taken: "+refusal.Code)
				for range 2 {
					assert.NoError(t, p.synth("steps_taken: "+refusal.Code+"\n"+after))
				}
			}
		})
	}
}

func TestACodeAcceptsOneEditOnce(t *testing.T) {
	p, fewer := newProject(t, deployedStage), edited(t, ", low: 2", "")
	taken := "steps_taken: " + p.refusal(fewer).Code + "\n"
	assert.NotEmpty(t, p.refusal(taken+edited(t, ", low: 2", "", "long_delays: true, ", "")).Hazards)
	require.NoError(t, p.synth(taken+fewer))
	require.NoError(t, p.synth(taken+deployedStage))
	assert.NotEmpty(t, p.refusal(taken+fewer).Hazards)
}

func TestAnUnpinnedRegionIsRemembered(t *testing.T) {
	const consumers = "consumers: {a: {handler: ./a}}\n"
	p := newProject(t, consumers+"region: eu-west-1")
	require.NoError(t, p.synth(consumers))
	assert.NotEmpty(t, p.refusal(consumers+"region: eu-west-2").Hazards)
}

func TestAStageOfOnlyAdoptedDLQsCanBeSynthesizedAgain(t *testing.T) {
	const stage = "consumers: {a: {sqs: {arn: 'arn:aws:sqs:eu-west-1:123456789012:a-dlq', dead_letters: true}}}"
	assert.NoError(t, newProject(t, stage).synth(stage))
}

func TestOnlyARetainedStageHasARecord(t *testing.T) {
	p, off := newProject(t, deployedStage), edited(t, "retain: true", "retain: false")
	require.NoError(t, p.synth("steps_taken: "+p.refusal(off).Code+"\n"+off))
	require.NoError(t, p.synth("retain: false\nconsumers: {a: {handler: ./a}}"))
	assert.NoFileExists(t, p.record)
}

func TestARecordAsAnEditorSavedItIsReadAndLeftAlone(t *testing.T) {
	p := newProject(t, deployedStage)
	saved := "\ufeff" + strings.ReplaceAll(p.recorded(), "\n", "\r\n") + "\r\n"
	code := p.refusal(edited(t, "365d", "1d")).Code
	require.NoError(t, os.WriteFile(p.record, []byte(saved), 0o600))
	require.NoError(t, p.synth(deployedStage))
	assert.Equal(t, saved, p.recorded())
	assert.Equal(t, code, p.refusal(edited(t, "365d", "1d")).Code)
}

func TestABadRecordIsAnError(t *testing.T) {
	p := newProject(t, deployedStage)
	good := p.recorded()
	for text, want := range map[string]string{
		"":                      "is damaged",
		"{}":                    "is damaged",
		"<<<<<<< HEAD\n" + good: "is damaged",
		`{"format": 2}`:         "a later Siding",
		strings.Replace(good, `"prod"`, `"live"`, 1): "A stage cannot be renamed",
	} {
		require.NoError(t, os.WriteFile(p.record, []byte(text), 0o600))
		assert.ErrorContains(t, p.synth(deployedStage), want)
		assert.Equal(t, text, p.recorded())
	}
}

func TestFormerNamesHaveOneOwner(t *testing.T) {
	for text, want := range map[string]string{
		"a: {handler: ./a, formerly: [a]}":                                   "is still a consumer",
		"a: {handler: ./a, formerly: [c]}, b: {handler: ./a, formerly: [c]}": `already a former name of "a"`,
		"a: {handler: ./a, formerly: [Old]}":                                 "lower-case",
		"a: {handler: ./a, formerly: old}":                                   "must be a list",
	} {
		_, err := plan.Parse("prod", "prod.yaml", []byte("consumers: {"+text+"}"))
		assert.ErrorContains(t, err, want)
	}
}

// If this fails, run cdk synth for the stage and commit its record.
func TestSynthLeavesOurRecordsAsTheyAre(t *testing.T) {
	const dir = "../../infra/stages"
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	files, err := filepath.Glob(filepath.Join(copied, "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		p, err := plan.Load(file)
		require.NoError(t, err)
		record, err := p.CheckChanges(file)
		require.NoError(t, err)
		require.NoError(t, record.Save())
		// Neither exists for a stage that is not retained.
		committed, _ := os.ReadFile(filepath.Join(dir, p.Stage+".record.json"))
		saved, _ := os.ReadFile(filepath.Join(copied, p.Stage+".record.json"))
		assert.Equal(t, string(saved), string(committed), p.Stage)
	}
}
