package sidingcdk_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// usersPath is PATH as it was before shareBuilds changed it.
var usersPath = os.Getenv("PATH")

// cachingGo is a script that stands for the go command. Its arguments are the real command and a folder.
// Stage dev is always built afresh, so that a test can compare its functions with another stage's.
const cachingGo = `#!/bin/sh
go='%s' folder='%s'
key="$PWD $GOOS $GOARCH" output= previous=
for argument; do
  if [ "$previous" = -o ]; then output=$argument; else key="$key $argument"; fi
  previous=$argument
done
case $output in
  */dev/siding-build/*) exec "$go" "$@" ;;
  */siding-build/*) ;;
  *) exec "$go" "$@" ;;
esac
built=$folder/$(echo "$key" | cksum | tr ' ' -)
if [ -f "$built" ]; then
  mkdir -p "${output%%/*}" && cp "$built" "$output"
else
  "$go" "$@" && cp "$output" "$built"
fi
`

// shareBuilds makes the stages share their functions' binaries. The tests synthesize some fifteen
// stages from the same few packages, and go would link each package again for each stage.
// No two builds overlap, because a synthesis holds inCDK.
func shareBuilds() error {
	goCommand, err := exec.LookPath("go")
	if err != nil {
		return err
	}
	folder := filepath.Join(scratch, "shared-builds")
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(folder, "go"), fmt.Appendf(nil, cachingGo, goCommand, folder), 0o700); err != nil {
		return err
	}
	return os.Setenv("PATH", folder+string(os.PathListSeparator)+usersPath)
}
