package sidingcdk_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

type glueTable struct {
	Name              string
	Parameters        map[string]string
	PartitionKeys     []struct{ Name, Type string }
	StorageDescriptor struct{ Columns []struct{ Name, Type string } }
}

// duckType writes a Glue type as DuckDB does.
func duckType(glue string) string {
	duck := regexp.MustCompile(`(\w+):`).ReplaceAllString(glue, `"$1" `)
	// From the inside out.
	for inner := regexp.MustCompile(`(array|struct|map)<([^<>]*)>`); inner.MatchString(duck); {
		duck = inner.ReplaceAllStringFunc(duck, func(whole string) string {
			parts := inner.FindStringSubmatch(whole)
			if parts[1] == "array" {
				return parts[2] + "[]"
			}
			return parts[1] + "(" + parts[2] + ")"
		})
	}
	return duck
}

// view is the table in DuckDB, over a copy of the bucket in the working
// directory. It reads the folders that Athena would project, and no others.
func (g glueTable) view(t *testing.T, bucket, dir string) string {
	t.Helper()
	require.Equal(t, "yyyy-MM-dd", g.Parameters["projection.date.format"])
	first, last, _ := strings.Cut(g.Parameters["projection.date.range"], ",")
	require.Equal(t, "NOW", last)
	day, err := time.Parse(time.DateOnly, first)
	require.NoError(t, err)
	location := strings.TrimPrefix(g.Parameters["storage.location.template"], "s3://"+bucket+"/")
	var files, columns, partitions []string
	for ; day.Before(time.Now()); day = day.AddDate(0, 0, 1) {
		for consumer := range strings.SplitSeq(g.Parameters["projection.consumer.values"], ",") {
			folder := strings.NewReplacer("${consumer}", consumer, "${date}", day.Format(time.DateOnly)).Replace(location)
			if _, err := os.Stat(filepath.Join(dir, folder)); err == nil {
				files = append(files, "'"+folder+"*'")
			}
		}
	}
	for _, c := range g.StorageDescriptor.Columns {
		columns = append(columns, fmt.Sprintf("'%s': '%s'", c.Name, duckType(c.Type)))
	}
	for _, c := range g.PartitionKeys {
		partitions = append(partitions, fmt.Sprintf("'%s': '%s'", c.Name, c.Type))
	}
	return fmt.Sprintf("CREATE VIEW %s AS FROM read_ndjson([%s], columns = {%s}, hive_partitioning = true, hive_types = {%s});\n",
		g.Name, strings.Join(files, ", "), strings.Join(columns, ", "), strings.Join(partitions, ", "))
}

// fill sets every field, so that a new one cannot be left out of the table.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(1)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Now().UTC()))
			return
		}
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	}
}

// addCopies stores what an end-to-end run does only by luck: letters that are
// there twice, with each of the differences that decide which copy counts.
func (r run) addCopies(t *testing.T, client *s3.Client) {
	var whole letter.Letter
	fill(reflect.ValueOf(&whole).Elem())
	whole.Message.Origin.SQS = `{"SenderId":"x"}`
	whole.Consumer, whole.FailedAt = "drill", whole.FailedAt.Truncate(time.Second).Add(-time.Minute)
	copyOf := func(id, cause string, replay int, reason letter.Reason, later time.Duration) letter.Letter {
		l := whole
		l.ID, l.Message.ID, l.Cause, l.CauseID, l.Replay, l.Reason, l.FailedAt = id, id, cause, letter.CauseID(cause), replay, reason, l.FailedAt.Add(later)
		return l
	}
	for _, l := range []letter.Letter{
		copyOf("twice", "stale", 0, letter.Rejected, 0), copyOf("twice", "counts", 0, letter.Rejected, time.Millisecond),
		copyOf("redriven", "counts", 0, letter.Rejected, 0), copyOf("redriven", "stale", 0, letter.Redriven, time.Second),
		copyOf("replayed", "stale", 1, letter.Rejected, time.Second), copyOf("replayed", "counts", 2, letter.Redriven, 0),
	} {
		var object testkit.ArchiveObject
		require.NoError(t, object.Add(l))
		key, data, err := object.Close()
		require.NoError(t, err)
		_, err = client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &r.cli.Bucket, Key: &key, Body: bytes.NewReader(data)})
		require.NoError(t, err)
	}
}

// download copies the archive to dir, and returns each letter in it.
func (r run) download(t *testing.T, client *s3.Client, dir string) (stored []letter.Letter) {
	in := &s3.ListObjectsV2Input{Bucket: &r.cli.Bucket, Prefix: new(settings.LettersPrefix)}
	for pages := s3.NewListObjectsV2Paginator(client, in); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		for _, object := range page.Contents {
			out, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &r.cli.Bucket, Key: object.Key})
			require.NoError(t, err)
			data, err := io.ReadAll(out.Body)
			require.NoError(t, errors.Join(err, out.Body.Close()))
			file := filepath.Join(dir, *object.Key)
			require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o750))
			require.NoError(t, os.WriteFile(file, data, 0o600))
			for l, err := range testkit.DecodeArchive(*object.Key, data) {
				require.NoError(t, err)
				stored = append(stored, l)
			}
		}
	}
	return stored
}

// duck is DuckDB with the table.
type duck struct{ dir, view string }

func query[Row any](t *testing.T, db duck, sql string) (rows []Row) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testkit.Require(t, "duckdb"), "-init", os.DevNull, "-bail", "-json",
		"-c", "SET autoinstall_known_extensions = false;\n"+db.view+sql)
	cmd.Dir, cmd.Stderr = db.dir, t.Output()
	said, err := cmd.Output()
	require.NoError(t, err, sql)
	require.NoError(t, json.Unmarshal(said, &rows))
	return rows
}

func (r run) checkAthena(t *testing.T) {
	// The archive must be at rest, with the letters of the replay in it.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		for _, consumer := range r.plan.Consumers {
			depths, err := r.cli.Depths(t.Context(), consumer.Name)
			require.NoError(c, err)
			require.Zero(c, depths.DLQ, consumer.Name)
		}
	}, 2*time.Minute, 200*time.Millisecond)
	client := s3.NewFromConfig(r.stack.Config(), func(o *s3.Options) { o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped = true, true })
	r.addCopies(t, client)
	db := duck{dir: t.TempDir()}
	stored := r.download(t, client, db.dir)
	db.view = decode[glueTable](t, only(t, r.all("AWS::Glue::Table")).Properties["TableInput"]).view(t, r.cli.Bucket, db.dir)
	saved := func(name string) string {
		return r.named(t, "AWS::Athena::NamedQuery", name).Properties["QueryString"].(string)
	}
	byCLI := func(f testkit.Filter, key func(testkit.Summary) string) map[string]int {
		letters, damage, err := r.cli.Letters(t.Context(), f)
		require.NoError(t, errors.Join(err, damage.Err()))
		counts := map[string]int{}
		for _, l := range letters {
			counts[key(l)]++
		}
		require.NotEmpty(t, counts)
		return counts
	}
	type row struct {
		Consumer, Date, Reason, ID string
		CauseID                    string `json:"cause_id"`
		Letters                    int
	}
	byDuck := func(sql string, key func(row) string) map[string]int {
		counts := map[string]int{}
		for _, each := range query[row](t, db, sql) {
			counts[key(each)] += max(each.Letters, 1)
		}
		return counts
	}

	groups, _, err := r.cli.Groups(t.Context(), testkit.Filter{})
	require.NoError(t, err)
	causes := map[string]int{}
	for _, g := range groups {
		for consumer, count := range g.Consumers {
			causes[consumer+" "+g.CauseID] = count
		}
	}
	assert.Equal(t, causes, byDuck(saved("causes"), func(l row) string { return l.Consumer + " " + l.CauseID }))
	assert.Equal(t, 3, causes["drill "+letter.CauseID("counts")])
	assert.True(t, slices.ContainsFunc(stored, func(l letter.Letter) bool { return l.Replay == 1 && l.ID != "replayed" }), "a real replay failed again")

	assert.Equal(t,
		byCLI(testkit.Filter{}, func(l testkit.Summary) string {
			return l.FailedAt.UTC().Format(time.DateOnly) + l.Consumer + string(l.Reason)
		}),
		byDuck(saved("daily"), func(l row) string { return l.Date + l.Consumer + l.Reason }))
	assert.Equal(t,
		byCLI(testkit.Filter{Contains: `"permanent"`}, func(l testkit.Summary) string { return l.Consumer + l.ID }),
		byDuck(strings.Replace(saved("find"), "?", `'"permanent"'`, 1), func(l row) string { return l.Consumer + l.ID }))

	// No column drops or changes anything. The patch removes the nulls of absent fields.
	var want, got []string
	for _, l := range stored {
		want = append(want, fmt.Sprintf("%s %s %x", l.Consumer, l.ID, sha256.Sum256([]byte(toJSON(t, l)))))
	}
	for _, each := range query[struct{ Row letter.Letter }](t, db, "SELECT json_merge_patch('{}', to_json(letters)) AS row FROM letters") {
		l := each.Row
		got = append(got, fmt.Sprintf("%s %s %x", l.Consumer, l.ID, sha256.Sum256([]byte(toJSON(t, l)))))
	}
	assert.ElementsMatch(t, want, got)
}
