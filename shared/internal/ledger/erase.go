package ledger

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// ErasedText replaces erased text in a row that is not deleted.
const ErasedText = "[erased]"

// maxErasePasses bounds the scans of a table whose rows keep changing.
const maxErasePasses = 8

// Traces says what to erase from the table.
type Traces struct {
	// Messages lists the messages whose rows are deleted.
	Messages []Erased
	// Text, if set, is also removed from the errors, causes and notes in other rows. If Consumer is set, this applies only to
	// that consumer's rows.
	Text, Consumer string
}

// Erase scans the table and removes the traces. It returns how many rows hold t.Text in a part that cannot be changed, such as
// an ordering key. Call it only once the messages' letters have gone, because a letter with no status row is open.
func (d DynamoDB) Erase(ctx context.Context, t Traces) (kept int, _ error) {
	for range maxErasePasses {
		e := newEraser(t)
		for pages := dynamodb.NewScanPaginator(d.API, &dynamodb.ScanInput{TableName: &d.Name, ConsistentRead: aws.Bool(true)}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return 0, wrap("read", err)
			}
			for _, it := range page.Items {
				if err := e.inspect(rowOf(it)); err != nil {
					return 0, err
				}
			}
		}
		if err := e.apply(ctx, d); !errors.Is(err, ErrConflict) {
			return e.kept, err
		}
	}
	return 0, fmt.Errorf("erase ledger rows: %w", ErrConflict)
}

// owned is an ID or a hash, together with the consumer that it belongs to.
type owned struct{ consumer, name string }

// rowChange replaces a row's data, or deletes the row if data is empty.
type rowChange struct {
	Row
	data string
}

// sentRow is the sent row of an erased letter. If the replay has come back, there is an outcome row under returnedKey.
type sentRow struct {
	Row
	stored      storedSent
	returnedKey Key
}

// eraser collects the changes of one scan.
type eraser struct {
	Traces
	ids, indexIDs, causes, histories map[owned]bool

	changes  []rowChange
	outcomes []Row
	sent     []sentRow
	statuses []rowChange
	// needed holds the edited copies whose outcome rows must be kept, because they decide the status of a letter that is not
	// being erased.
	needed map[owned]bool
	kept   int
}

func newEraser(t Traces) *eraser {
	e := &eraser{Traces: t, ids: map[owned]bool{}, indexIDs: map[owned]bool{}, causes: map[owned]bool{}, histories: map[owned]bool{}, needed: map[owned]bool{}}
	for _, m := range t.Messages {
		e.ids[owned{m.Consumer, m.ID}], e.indexIDs[owned{m.Consumer, indexID(m.ID)}] = true, true
		for _, id := range m.CauseIDs {
			e.causes[owned{m.Consumer, id}] = true
		}
		for _, hash := range m.Histories {
			e.histories[owned{m.Consumer, hash}] = true
		}
	}
	return e
}

// indexID returns an ID as it appears in an index row. Earlier releases kept an index of letters, which nothing reads now. Its
// rows may never expire, so an erase still deletes them. A row's sort key is the start of an ID, a space and a hash.
func indexID(id string) string { return fmt.Sprintf("%.200s", strings.ToValidUTF8(id, "")) }

func indexedID(row Row) string { return row.Sort[:max(strings.LastIndex(row.Sort, " "), 0)] }

// kindOfPartition captures a partition key's consumer, its kind, and what follows that.
var kindOfPartition = regexp.MustCompile(`(?s)^([^#]+)#(?:[0-9a-f]#)?([a-z]+#?)(.*)$`)

func (e *eraser) inspect(row Row) error {
	var consumer, kind, rest string
	if parts := kindOfPartition.FindStringSubmatch(row.Partition); parts != nil {
		consumer, kind, rest = parts[1], parts[2], parts[3]
	} else if row.Partition == settings.LedgerNotices {
		consumer = row.Sort
	} else {
		return nil
	}
	is := func(k settings.RowKind) bool { return kind == k.String() }
	erased := func(id string) bool { return e.ids[owned{consumer, id}] }
	edit := rowEdit{isErasedID: erased, isErasedCause: func(id string) bool { return e.causes[owned{consumer, id}] }}
	if e.Consumer == "" || e.Consumer == consumer {
		edit.text = e.Text
	}
	switch {
	case is(settings.StatusRows) && erased(messageOf(row)):
		e.statuses = append(e.statuses, rowChange{Row: row})
		return nil
	case is(settings.OutcomeRows) && erased(messageOf(row)):
		e.outcomes = append(e.outcomes, row)
		return nil
	case is(settings.IndexRows) && e.indexIDs[owned{consumer, indexedID(row)}], is(settings.DeliveryRows) && erased(rest):
		e.changes = append(e.changes, rowChange{Row: row})
		return nil
	case is(settings.SentRows):
		if stored, _ := documentOf[storedSent](row); erased(stored.ID) {
			e.sent = append(e.sent, sentRow{row, stored, Ledger{Consumer: consumer}.outcomeKey(stored.ID, stored.Replay, DeadLettered)})
			return nil
		}
	case is(settings.StatusRows):
		if stored, _ := documentOf[storedStatus](row); erased(stored.Claim.Copy) { // a bad row is reported by searches, not here
			e.needed[owned{consumer, stored.Claim.Copy}] = true
		}
	case is(settings.DeliveryRows):
		// The row stays, as its envelope may still be in a queue and needs its count of attempts.
		stored, _ := documentOf[storedDelivery](row)
		edit.allTexts = e.histories[owned{consumer, HistoryHash(stored.History.Brief())}]
	}
	data, err := edit.apply(row.Data)
	if data != row.Data {
		e.changes = append(e.changes, rowChange{row, data})
	}
	if edit.text != "" && (strings.Contains(row.Sort+" "+rest, edit.text) || strings.Contains(data, edit.text)) {
		e.kept++
	}
	return err
}

// eraseSent deletes the sent rows, because their keys may be ids that the user chose. But a replay that comes back later would
// then get a new ID, and only an erase by text would find it again. So any other erase keeps the row of a replay that may
// still come back, and removes only its origin.
func (e *eraser) eraseSent() error {
	hasOutcome := map[Key]bool{}
	for _, row := range e.outcomes {
		hasOutcome[row.Key] = true
	}
	for _, row := range e.sent {
		change := rowChange{Row: row.Row}
		if e.Text == "" && !hasOutcome[row.returnedKey] {
			row.stored.Origin = message.Origin{}
			data, err := message.Marshal(row.stored)
			if err != nil {
				return err
			}
			change.data = string(data)
		}
		e.changes = append(e.changes, change)
	}
	return nil
}

// apply makes the collected changes. It deletes the status rows last, for the reason given at DynamoDB.remove.
func (e *eraser) apply(ctx context.Context, d DynamoDB) error {
	if err := e.eraseSent(); err != nil {
		return err
	}
	for _, row := range e.outcomes {
		change := rowChange{Row: row}
		if consumer, _, _ := strings.Cut(row.Partition, "#"); e.needed[owned{consumer, messageOf(row)}] {
			var err error
			if change.data, err = (rowEdit{allTexts: true}).apply(row.Data); err != nil {
				return err
			}
		}
		e.changes = append(e.changes, change)
	}
	var pace pacer
	write := func(one []rowChange) error {
		if err := pace.wait(ctx, one[0].Row); err != nil {
			return err
		}
		return d.change(ctx, one[0])
	}
	if err := inChunks(e.changes, 1, write); err != nil {
		return err
	}
	return inChunks(e.statuses, 1, write)
}

// change applies c if the row has not changed since it was read. Otherwise it returns ErrConflict.
func (d DynamoDB) change(ctx context.Context, c rowChange) (err error) {
	condition, names := aws.String("#data = :data"), map[string]string{"#data": dataAttribute}
	values := item{":data": &types.AttributeValueMemberS{Value: c.Data}}
	if c.data == "" {
		_, err = d.API.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: &d.Name, Key: keyItem(c.Key), ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		})
	} else {
		// A higher serial keeps a writer that has read the old text from writing it back.
		if c.Data = c.data; c.Serial > 0 {
			c.Serial++
		}
		_, err = d.API.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: &d.Name, Item: rowItem(c.Row), ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		})
	}
	if conditionFailed(err) {
		return ErrConflict
	}
	return wrap("write", err)
}
