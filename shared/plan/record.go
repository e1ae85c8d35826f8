package plan

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/siding-dlq/siding/shared/message"
)

const (
	recordFormat = 1
	recordSuffix = ".record.json"
	recordAbout  = "Written by cdk synth, which uses it to refuse edits that would lose messages. Commit it. See Siding's docs/guides/changing.md."
)

// stageRecord holds the settings of a stage that cannot always be changed safely.
type stageRecord struct {
	About  string `json:"about"`
	Format int    `json:"format"`
	Stage  string `json:"stage"`
	// Confirmed counts the edits that steps_taken has let through. It is part of each edit's code, so
	// that no code works twice.
	Confirmed  int                       `json:"confirmed_edits,omitempty"`
	Account    string                    `json:"account,omitempty"`
	Region     string                    `json:"region,omitempty"`
	Retain     bool                      `json:"retain"`
	KMSKey     string                    `json:"kms_key,omitempty"`
	ExpireDays int                       `json:"letters_expire_after_days,omitempty"`
	Cluster    string                    `json:"cluster,omitempty"`
	Topics     []string                  `json:"topics,omitempty"`
	Consumers  map[string]consumerRecord `json:"consumers"`
	Adopted    map[string]adoptedRecord  `json:"adopted_dlqs,omitempty"`
}

type consumerRecord struct {
	Source      sourceRecord `json:"source"`
	Ordered     bool         `json:"ordered,omitempty"`
	StrictOrder bool         `json:"strict_order,omitempty"`
	DeadLetters bool         `json:"dead_letters,omitempty"`
	Provisioned bool         `json:"provisioned,omitempty"`
	// RetentionHours is the retention of a Kinesis or DynamoDB stream.
	RetentionHours int `json:"retention_hours,omitempty"`
	// Queues names the queues that the stage creates for the consumer.
	Queues []string    `json:"queues"`
	Table  tableRecord `json:"table,omitzero"`
}

// sourceRecord says what a consumer reads.
type sourceRecord struct {
	Kind message.Source `json:"kind"`
	// Address is the ARN of an existing queue, stream, cluster or broker. For self-managed Kafka it is the list of brokers.
	Address     string `json:"address,omitempty"`
	KMSKey      string `json:"kms_key,omitempty"`
	Topic       string `json:"topic,omitempty"`
	Group       string `json:"group_id,omitempty"`
	Start       string `json:"start,omitempty"`
	VirtualHost string `json:"virtual_host,omitempty"`
	Queue       string `json:"queue,omitempty"`
}

type tableRecord struct {
	Name         string `json:"name"`
	PartitionKey string `json:"partition_key"`
	SortKey      string `json:"sort_key,omitempty"`
}

func (p *Plan) record() stageRecord {
	r := stageRecord{
		About: recordAbout, Format: recordFormat, Stage: p.Stage, Account: p.Account, Region: p.Region,
		Retain: p.Retain, KMSKey: p.KMSKeyARN, ExpireDays: p.Archive.ExpireDays,
		Topics:    collect(p.Topics, func(t Topic) string { return t.ResourceName }),
		Consumers: map[string]consumerRecord{},
		Adopted:   map[string]adoptedRecord{},
	}
	if p.Cluster != nil {
		r.Cluster = p.Cluster.Name
	}
	for _, c := range p.Consumers {
		recorded := consumerRecord{Source: c.sourceRecord(), Ordered: c.Retry.FIFO, StrictOrder: c.Handling.StrictOrder, DeadLetters: c.Intake.DeadLetters}
		recorded.Provisioned = c.Kafka != nil && c.Kafka.Provisioned != nil
		if c.Stream != nil {
			recorded.RetentionHours = int(c.Stream.Retention.Hours())
		}
		for _, q := range p.QueuesOf(c) {
			if q.Existing == nil {
				recorded.Queues = union(recorded.Queues, []string{q.Name})
			}
		}
		if t := c.Table; t != nil {
			recorded.Table = tableRecord{t.Name, t.PartitionKey, t.SortKey}
		}
		r.Consumers[c.Name] = recorded
	}
	for _, a := range p.Adopted {
		r.Adopted[a.Name] = adoptedRecord{a.ARN, a.KMSKeyARN}
	}
	return r
}

func (c Consumer) sourceRecord() sourceRecord {
	switch {
	case c.Broker() != nil:
		return c.Broker().record()
	case c.SQS.Existing != nil:
		return sourceRecord{Kind: message.SQS, Address: c.SQS.Existing.ARN, KMSKey: c.SQS.Existing.KMSKeyARN}
	default:
		return sourceRecord{Kind: message.SQS}
	}
}

func (k *KafkaSource) record() sourceRecord {
	// The brokers are not sorted, because CloudFormation may replace the mapping if their order changes.
	r := sourceRecord{Kind: k.Kind(), Address: cmp.Or(k.ClusterARN, strings.Join(k.Brokers, ","), create), Topic: k.Topic, Group: k.GroupID, Start: "earliest"}
	if k.Start.Latest {
		r.Start = "latest"
	} else if !k.Start.At.IsZero() {
		r.Start = k.Start.At.Format(time.RFC3339)
	}
	return r
}

func (r *RabbitMQSource) record() sourceRecord {
	return sourceRecord{Kind: r.Kind(), Address: r.BrokerARN, VirtualHost: r.VirtualHost, Queue: r.Queue}
}

// Record is a pending update to the record file, which holds the last accepted settings of a retained stage.
type Record struct {
	path string
	// old is nil if there is no file yet.
	old  *stageRecord
	next stageRecord
}

// CheckChanges compares p with the record beside its stage file, and returns a *ChangeError if the
// edits since then could strand or skip messages. It writes nothing: call Save once synth has succeeded.
func (p *Plan) CheckChanges(stageFile string) (*Record, error) {
	r := &Record{path: strings.TrimSuffix(stageFile, filepath.Ext(stageFile)) + recordSuffix, next: p.record()}
	old, err := readRecord(r.path, p.Stage)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	// Keep the recorded account and region if the stage file no longer sets them, since the stage does not move.
	r.old, r.next.Account, r.next.Region = &old, cmp.Or(p.Account, old.Account), cmp.Or(p.Region, old.Region)
	r.next.Confirmed = old.Confirmed
	hazards := p.hazardsOf(old, r.next)
	if len(hazards) == 0 {
		return r, nil
	}
	refusal := &ChangeError{File: stageFile, Record: r.path, Hazards: hazards}
	if refusal.confirmable() {
		sum := sha256.Sum256(append(old.encode(), r.next.encode()...))
		if refusal.Code = fmt.Sprintf("edit-%x", sum[:4]); p.StepsTaken == refusal.Code {
			r.next.Confirmed++
			return r, nil
		}
	}
	return nil, refusal
}

func readRecord(path, stage string) (r stageRecord, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return r, fmt.Errorf("read the stage's record: %w", err)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		err = json.Unmarshal(data, &r)
	}
	const restore = "restore it from the commit that was last deployed"
	switch {
	case r.Format > recordFormat:
		return r, fmt.Errorf("%s was written by a later Siding, in format %d: upgrade Siding", path, r.Format)
	case err != nil:
		return r, fmt.Errorf("%s is damaged (%w): %s", path, err, restore)
	case r.Format < 1 || len(r.Consumers)+len(r.Adopted) == 0:
		return r, fmt.Errorf("%s is damaged (it has no format or no consumers): %s", path, restore)
	case r.Stage != stage:
		return r, fmt.Errorf("%s is the record of stage %s. A stage cannot be renamed: %s would be a second stack, with empty queues and no letters. If that is what you want, delete the record",
			path, quote(r.Stage), stage)
	}
	r.About = recordAbout
	return r, nil
}

func (r stageRecord) encode() []byte {
	data, _ := json.MarshalIndent(r, "", "  ") // it holds nothing that can fail to encode
	return append(data, '\n')
}

// Save writes the record if its meaning has changed, and removes it if the stage is no longer retained.
func (r *Record) Save() (err error) {
	data := r.next.encode()
	switch {
	case !r.next.Retain && r.old != nil:
		err = os.Remove(r.path)
	case r.next.Retain && (r.old == nil || !bytes.Equal(data, r.old.encode())):
		// Write a temporary file and rename it, so that an interrupted write leaves the old record whole.
		draft := fmt.Sprintf("%s.%d.tmp", r.path, os.Getpid())
		defer func() { _ = os.Remove(draft) }()
		if err = os.WriteFile(draft, data, 0o644); err == nil { //nolint:gosec // it is committed, and holds no secret
			err = os.Rename(draft, r.path)
		}
	}
	if err != nil {
		return fmt.Errorf("update the stage's record: %w", err)
	}
	return nil
}
