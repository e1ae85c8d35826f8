package ledger

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Erasure is the permanent record of one run of erase. It holds nothing from the letters or the filter.
type Erasure struct {
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Note    string    `json:"note"`
	Letters int       `json:"letters"`
	// Finished is false for a run that is under way or was cut short.
	Finished bool `json:"finished"`
	// Run is a random ID that distinguishes two runs with the same timestamp.
	Run string `json:"run"`
}

type storedErasure struct {
	versioned
	Erasure
}

// SaveErasure writes a run's record, which never expires.
func (d DynamoDB) SaveErasure(ctx context.Context, e Erasure) error {
	row, err := rowWith(Key{settings.LedgerErasures, changeSort(e.At) + " " + e.Run}, storedErasure{current, e}, time.Time{})
	if err != nil {
		return err
	}
	return d.Put(ctx, []Row{row})
}

// Erased is what is needed to find a message's rows once its letters have gone. It has no content.
type Erased struct {
	Consumer string   `json:"consumer"`
	ID       string   `json:"id"`
	CauseIDs []string `json:"cause_ids,omitempty"`
	// Histories has the HistoryHash of each of its letters.
	Histories []string `json:"histories,omitempty"`
}

// HistoryHash identifies a history by its first run, and is empty if it has none. The hash links a letter to the delivery rows
// of its envelopes. Their SQS ids cannot be used for that, because the letter does not record them.
func HistoryHash(runs []letter.Run) string {
	if len(runs) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %s", runs[0].StartedAt.UnixNano(), runs[0].RequestID, runs[0].Error))
	return hex.EncodeToString(sum[:12])
}

// Journal lists the messages that are being erased. A run writes it before it changes anything and
// deletes it last, so the next run can finish the work of one that was killed.
type Journal struct {
	Messages []Erased
	rows     []Row
}

type storedJournal struct {
	versioned
	Messages []Erased `json:"messages"`
}

// messagesPerRow keeps a journal's row well under DynamoDB's size limit, even with long IDs.
const messagesPerRow = 50

// ReadJournal returns the messages of every erasure that has not finished.
func (d DynamoDB) ReadJournal(ctx context.Context) (Journal, error) {
	var j Journal
	err := decodeEach(d.query(ctx, settings.LedgerErasing, "", shardPageRows), func(row Row, stored storedJournal) {
		j.Messages, j.rows = append(j.Messages, stored.Messages...), append(j.rows, row)
	})
	return j, err
}

// ExtendJournal stores more messages, and returns j with them.
func (d DynamoDB) ExtendJournal(ctx context.Context, j Journal, messages []Erased) (Journal, error) {
	var rows []Row
	for chunk := range slices.Chunk(messages, messagesPerRow) {
		row, err := rowWith(Key{settings.LedgerErasing, rand.Text()}, storedJournal{current, chunk}, time.Time{})
		if err != nil {
			return j, err
		}
		rows = append(rows, row)
	}
	j.Messages, j.rows = slices.Concat(j.Messages, messages), slices.Concat(j.rows, rows)
	var pace pacer
	return j, inChunks(rows, 1, func(one []Row) error {
		if err := pace.wait(ctx, one[0]); err != nil {
			return err
		}
		return d.Put(ctx, one)
	})
}

// DeleteJournal deletes the rows that j was read from or written to.
func (d DynamoDB) DeleteJournal(ctx context.Context, j Journal) error {
	var pace pacer
	return inChunks(j.rows, 1, func(one []Row) error {
		err := pace.wait(ctx, one[0])
		if err == nil {
			_, err = d.API.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &d.Name, Key: keyItem(one[0].Key)})
		}
		return wrap("write", err)
	})
}
