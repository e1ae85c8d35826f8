package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

func TestTryingAnEditAgainRevealsOnlyWhatWasRevealed(t *testing.T) {
	for reveal, want := range map[string]string{"": "/replay?again=c&edit=1&id=l", "1": "/replay?again=c&edit=1&id=l&reveal=1"} {
		edit := change{proposal: proposal{ID: "c", Verb: verbReplay, Search: search{"id": "l"}, Edit: true, reveal: reveal}}
		assert.Equal(t, want, edit.AgainURL())
	}
}

func TestErasedLettersAreNotSaidToBeTakenByOthers(t *testing.T) {
	for erased, want := range map[int]string{0: "Someone else got to 3 letters first.", 2: "Skipped 3 letters, of which 2 had been erased or had expired."} {
		ended := change{proposal: proposal{Verb: verbReplay}, Ended: time.Now(), Progress: replay.Progress{Skipped: 3, Erased: erased}}
		assert.Equal(t, want, ended.State().Sentence)
	}
}

func TestLettersPerhapsSentAreOpenAgainOnceTheirLeaseEnds(t *testing.T) {
	for age, want := range map[time.Duration]string{-time.Hour: "will be open again by", replay.Lease: "have not run, and were open again by"} {
		ended := change{proposal: proposal{Verb: verbReplay}, Ended: time.Now().Add(-age), Err: assert.AnError, Progress: replay.Progress{Unconfirmed: 1}}
		assert.Contains(t, ended.State().Sentence, want)
	}
}
