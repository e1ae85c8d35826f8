package sidingcdk

import (
	"github.com/siding-dlq/siding/shared/settings"
)

// eraseStatements allow `siding erase`, when combined with the read-only statements.
// They are in no other policy, because erasing cannot be undone.
func (s *Stage) eraseStatements() []statement {
	letters, summaries := s.objects(settings.LettersPrefix), s.objects(settings.SummariesPrefix)
	spills, parked := s.objects(settings.SpillsPrefix), s.objects(settings.ParkedPrefix)
	all := []statement{
		allow([]string{"s3:ListBucketVersions", "s3:GetBucketVersioning"}, *s.Bucket.BucketArn()),
		allow([]string{"s3:GetObject", "s3:GetObjectVersion", "s3:DeleteObjectVersion"}, letters, summaries, spills, parked),
		allow([]string{"s3:PutObject"}, letters, summaries, parked),
		allow([]string{"s3:DeleteObject"}, letters, spills),
		allow([]string{"dynamodb:Scan"}, *s.Table.TableArn()),
		// Erasing may need to rewrite any kind of row, because any row may quote a message.
		allow([]string{"dynamodb:PutItem"}, *s.Table.TableArn()),
		s.onRows([]string{"dynamodb:BatchWriteItem"}, settings.LedgerErasing, settings.LedgerErasures),
		s.onRows([]string{"dynamodb:DeleteItem"}, append(settings.EraseDeletes.Patterns(), settings.LedgerErasing)...),
		s.onStageKey("s3", "dynamodb"),
	}
	if s.FailureBucket != nil {
		all = append(all, allow([]string{"s3:ListBucket"}, *s.FailureBucket.BucketArn()))
	}
	return all
}
