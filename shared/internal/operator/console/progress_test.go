package console

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTryingAnEditAgainRevealsOnlyWhatWasRevealed(t *testing.T) {
	for reveal, want := range map[string]string{"": "/replay?again=c&edit=1&id=l", "1": "/replay?again=c&edit=1&id=l&reveal=1"} {
		edit := change{proposal: proposal{ID: "c", Verb: verbReplay, Search: search{"id": "l"}, Edit: true, reveal: reveal}}
		assert.Equal(t, want, edit.AgainURL())
	}
}
