package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func TestSearchSeesInsideBodies(t *testing.T) {
	t.Parallel()
	const order = `{"name":"Zoë","state":"paid"}`
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	_, _ = zip.Write([]byte(order))
	require.NoError(t, zip.Close())
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(order)
	require.NoError(t, err)
	var letters []letter.Letter
	for id, body := range map[string]string{
		"base64": base64.StdEncoding.EncodeToString(zipped.Bytes()), "bom": "\ufeff" + order + "\r\n", "escaped": `{"name":"Zo\u00eb"}`,
		"gzip": zipped.String(), "utf16": wide, "other": `{"name":"Max"}`, "text": "hello", "cut": zipped.String()[:20], "binary": "\xff\x00",
		"sns": `{"Type":"Notification","TopicArn":"arn","Signature":"xMaxx","Message":"{\"name\":\"Zo\\u00eb\"}",
			"MessageAttributes":{"tenant":{"Type":"String","Value":"a=b,c"}}}`,
	} {
		l := newLetter("inside", id, letter.Rejected, "no stock of "+id, 0)
		if l.Message.Body = body; id == "other" {
			l.Message.Attributes = message.Attributes{{Name: "tenant", Value: "a=b,c"}, {Name: "tenant", Value: "x"}}
		}
		letters = append(letters, l)
	}
	p := plantStage(t, "inside")
	p.archive(letters...)

	const zoe = "base64 bom escaped gzip sns utf16"
	for filter, want := range map[string]string{
		"--contains Zoë": zoe, `--where name=="Zoë"`: zoe, "--contains Max": "other",
		"--attr tenant=a=b,c": "other sns", "--attr tenant=a=b,c --attr tenant=x": "other", "--attr tenant=a": "",
		"--error STOCK --error gzip": "gzip",
	} {
		assert.Equal(t, want, strings.Join(slices.Sorted(slices.Values(p.ids(strings.Fields(filter)...))), " "), filter)
	}
	assert.Contains(t, p.run("ls", "--contains", "Zoë").stderr, "2 bodies could not be searched")
	for _, verb := range [][]string{{"ls"}, {"groups"}, {"export"}, {"discard", "--dry-run"}} {
		r := p.run(append(verb, "--where", "state == paid")...)
		assert.Contains(t, r.stderr+r.stdout, "3 bodies could not be searched", verb)
		assert.Contains(t, r.stderr+r.stdout, `put it in quotes: "paid"`, verb)
	}
	assert.NotContains(t, p.run("ls", "--contains", "Zoë", "--key", "key-gzip").stderr, "could not be searched")
	p.run("ls", "--attr", "tenant").refused(t, exitUsage, "NAME=VALUE")
	assert.Equal(t, "hello", p.run("show", " text\u200b\r\n", "--body").done(t))
	assert.Contains(t, p.run("export", "\ttext ", "--json").done(t), "hello")
}

func TestShowDecodesProtobuf(t *testing.T) {
	t.Parallel()
	file := protodesc.ToFileDescriptorProto(durationpb.File_google_protobuf_duration_proto)
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "set.binpb")
	require.NoError(t, os.WriteFile(path, set, 0o600))
	good, bad := newLetter("proto", "good", letter.Rejected, "no", 0), newLetter("proto", "bad", letter.Rejected, "no", 0)
	good.Message.Body, bad.Message.Body = "\x08\x2a", "\x08"
	p := plantStage(t, "protobuf")
	p.archive(good, bad)
	show := func(args ...string) result {
		return p.run(append([]string{"show", "--descriptors", path, "--type", "google.protobuf.Duration"}, args...)...)
	}

	assert.Contains(t, show("good").done(t), "Body as google.protobuf.Duration\n  \"42s\"")
	assert.Contains(t, show("good", "--json").done(t), `"decoded":{"type":"google.protobuf.Duration","body":"42s"}`)
	undecoded := show("bad")
	assert.Equal(t, exitFailed, undecoded.status)
	assert.Contains(t, undecoded.stdout, "Body (1 bytes)")
	assert.Contains(t, undecoded.stderr, "cannot be read as google.protobuf.Duration")
	p.run("show", "good", "--descriptors", path).refused(t, exitUsage, "go together")
}

func TestLongCausesShowWhereTheyDiffer(t *testing.T) {
	t.Parallel()
	p, start := plantStage(t, "long"), strings.Repeat("charge the card: ", 10)
	p.archive(newLetter("long", "a", letter.Rejected, start+"stolen", 0), newLetter("long", "b", letter.Rejected, start+"expired", 0))
	for _, verb := range [][]string{{"groups"}, {"discard", "--all", "--dry-run"}} {
		text := p.run(verb...).done(t)
		assert.Contains(t, text, "…stolen\n")
		assert.Contains(t, text, "…expired\n")
	}
}

func TestSearchSeesInsideOtherWrappers(t *testing.T) {
	t.Parallel()
	const order = `{"id":"o-1","name":"Zo\u00eb"}`
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	var letters []letter.Letter
	for id, body := range map[string]string{
		"bridge":  `{"id":"e-1","source":"shop","detail-type":"Placed","detail":` + order + `}`,
		"cloud":   `{"specversion":"1.0","id":"e-2","source":"shop","type":"placed","data_base64":"` + encode(order) + `"}`,
		"celery":  encode(`{"body":"` + encode(`[[],`+order+`,{}]`) + `","headers":{"task":"ship"},"properties":{"body_encoding":"base64"}}`),
		"nsb":     `{"Headers":{"NServiceBus.MessageId":"7"},"Body":"` + encode("\ufeff"+order) + `"}`,
		"pickled": `{"body":"` + encode("\x80\x04\x95") + `","properties":{"body_encoding":"base64"}}`,
	} {
		l := newLetter("wrapped", id, letter.Rejected, "no stock", 0)
		l.Message.Body = body
		letters = append(letters, l)
	}
	p := plantStage(t, "wrapped")
	p.archive(letters...)
	for filter, want := range map[string]string{
		"--contains Zoë": "bridge celery cloud nsb", "--contains Placed": "bridge",
		`--where id=="o-1"`: "bridge cloud nsb", `--where id=="e-1"`: "bridge", `--where detail.id=="o-1"`: "bridge",
		`--where type=="placed"&&name=="Zoë"`: "cloud", `--where headers.task=="ship"&&body[1].id=="o-1"`: "celery",
		`--where name!="Zoë"`: "",
	} {
		assert.Equal(t, want, strings.Join(slices.Sorted(slices.Values(p.ids(strings.Fields(filter)...))), " "), filter)
	}
	assert.Contains(t, p.run("ls", "--contains", "Zoë").stderr, "1 body could not be searched")
}

func TestAnEditThatIsNoLongerJSONIsConfirmedFirst(t *testing.T) {
	t.Parallel()
	asJSON, asText := newLetter("edits", "json", letter.Rejected, "bad", 0), newLetter("edits", "text", letter.Rejected, "bad", 0)
	asJSON.Message.Body, asText.Message.Body = `{"n":1}`, "hello"
	p := plantScripted(t, "edits", nil)
	p.archive(asJSON, asText)
	replay := func(id, body string, flags ...string) result {
		return siding(t, body, append([]string{"replay", id, "--body", "-", "--stage", p.name, "--endpoint", p.url}, flags...)...)
	}
	const broken = "{\n\"n\":1,}"
	unconfirmed := replay("json", broken)
	unconfirmed.refused(t, exitUsage, "--yes")
	assert.Contains(t, unconfirmed.stderr, "the edited body is not. Line 2: invalid character '}'")
	replay("json", broken, "--yes").refused(t, exitUsage, "Nothing was sent: correct it, or add --not-json")
	assert.NotContains(t, replay("json", "\ufeff{}\r\n", "--dry-run").done(t), "JSON")
	assert.NotContains(t, replay("text", broken, "--dry-run").done(t), "JSON")
	assert.Contains(t, replay("json", broken, "--yes", "--not-json", "--timeout", "1ms").stderr, "1 letter to replay")
}
