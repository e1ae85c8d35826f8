package ops

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
)

func TestASlowRegionGivesNoSuggestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
			select {
			case <-r.Context().Done():
			case <-time.After(time.Minute):
			}
			return nil, http.ErrHandlerTimeout
		})
		start := time.Now()
		err := new(scanned).suggestTarget(t.Context(), aws.Config{Region: "us-east-1", HTTPClient: slow}, errNoTarget)
		assert.Equal(t, errNoTarget, err)
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}
