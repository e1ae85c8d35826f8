package local_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/settings"
)

// editedHandler is a function that answers with the expression put in it. Given a
// path, it first waits for that file to exist.
const editedHandler = `package main

import ("fmt"; "os"; "time"; "github.com/aws/aws-lambda-go/lambda")

func main() {
	lambda.Start(func(path string) (string, error) {
		fmt.Println("given", path)
		for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
			time.Sleep(10 * time.Millisecond)
		}
		return %s, nil
	})
}
`

// await waits until the stack has printed text the given number of times.
func (f *fixture) await(t *testing.T, text string, times int) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Equal(t, times, strings.Count(f.logged(), text), f.logged())
	}, patience, tick)
}

func TestSavingSwapsTheHandler(t *testing.T) {
	t.Parallel()
	project := t.TempDir()
	save := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(project, name), []byte(content), 0o600))
	}
	siding, err := filepath.Abs("../..")
	require.NoError(t, err)
	save("go.work", fmt.Sprintf("go 1.26.6\nuse .\nuse %q\n", siding))
	save("go.mod", "module edited\ngo 1.26\n")
	save("main.go", fmt.Sprintf(editedHandler, `"first"`))
	p := probePlan(t)
	p.Archiver.Package = "edited"
	for i := range p.Consumers {
		p.Consumers[i].Function.Package, p.Consumers[i].ArchiveMapping = "edited", nil
	}
	f := &fixture{}
	require.NoError(t, os.Mkdir(filepath.Join(project, "stages"), 0o700))
	save("stages/local.yaml", "as started")
	f.Stack, err = local.Start(t.Context(), local.Options{Plan: p, StageFile: filepath.Join(project, "stages", "local.yaml"), Dir: project, Logs: f, Progress: f})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- f.Watch(ctx) }()
	defer func() {
		stop()
		assert.NoError(t, <-ended)
		assert.NoError(t, f.Close())
	}()
	queues, dlq := sqs.NewFromConfig(f.config()), f.Endpoint()+"/"+local.Account+"/"+p.Consumers[0].DLQ.Name
	_, err = queues.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &dlq, MessageBody: aws.String("kept")})
	require.NoError(t, err)

	save("main.go", fmt.Sprintf(editedHandler, "misspelt"))
	f.await(t, "The previous build of edited is still running.", 1)
	assert.Contains(t, f.logged(), "undefined: misspelt")
	assert.JSONEq(t, `"first"`, f.answer(t, "."))

	gate, underWay := filepath.Join(project, "gate"), make(chan string, 1)
	go func() {
		defer close(underWay)
		if out, err := f.try(t, "probe", fmt.Sprintf("%q", gate)); assert.NoError(t, err) {
			underWay <- string(out.Payload)
		}
	}()
	f.await(t, "given "+gate, 1)
	save("main.go", fmt.Sprintf(editedHandler, `os.Getenv("`+settings.EnvBuild+`")`))
	f.await(t, "rebuilt edited", 1)
	second := f.answer(t, ".")
	assert.Regexp(t, `^"[0-9a-f]{12}"$`, second)
	save("gate", "")
	assert.JSONEq(t, `"first"`, <-underWay, "an invocation under way finishes on the old binary")

	save("more.go", "package main\nfunc init() { println() }")
	f.await(t, "rebuilt edited", 2)
	assert.NotEqual(t, second, f.answer(t, "."), "letters name the build that made them")
	out, err := queues.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &dlq})
	require.NoError(t, err)
	assert.Len(t, out.Messages, 1)

	const restart = "local.yaml has changed. Restart"
	assert.NotContains(t, f.logged(), restart)
	for edits := range 2 { // as editors save, by replacing the file
		save("stages/draft", fmt.Sprint("edit ", edits))
		require.NoError(t, os.Rename(filepath.Join(project, "stages", "draft"), filepath.Join(project, "stages", "local.yaml")))
		f.await(t, restart, edits+1)
	}
}
