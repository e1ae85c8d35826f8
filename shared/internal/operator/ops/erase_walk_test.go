package ops

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
)

type objectVersion struct{ id, data string }

// oneObject is a bucket with one key, whose null version behaves as S3 documents. Its data is its ETag.
type oneObject struct {
	versioning string
	// versions has the current one last.
	versions []objectVersion
	// beforeChange is called once, before the first write or delete.
	beforeChange func()
}

func (o *oneObject) remove(id string) {
	o.versions = slices.DeleteFunc(o.versions, func(v objectVersion) bool { return v.id == id })
}

// put writes as a suspended bucket does.
func (o *oneObject) put(data string) {
	o.remove(blobstore.NullVersion)
	o.versions = append(o.versions, objectVersion{blobstore.NullVersion, data})
}

func (o *oneObject) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && o.beforeChange != nil {
		o.beforeChange()
		o.beforeChange = nil
	}
	switch current := o.versions[len(o.versions)-1].data; {
	case r.URL.Query().Has("versioning"):
		fmt.Fprintf(w, "<VersioningConfiguration><Status>%s</Status></VersioningConfiguration>", o.versioning)
	case r.Method == http.MethodGet:
		w.Header().Set("ETag", current)
		fmt.Fprint(w, current)
	case r.Method == http.MethodDelete:
		o.remove(r.URL.Query().Get("versionId"))
	case r.Header.Get("If-Match") != current:
		w.WriteHeader(http.StatusPreconditionFailed)
		fmt.Fprint(w, "<Error><Code>PreconditionFailed</Code></Error>")
	default:
		data, _ := io.ReadAll(r.Body)
		o.put(string(data))
	}
}

func TestRemovingAnOldNullVersionSparesAnotherErasesRewrite(t *testing.T) {
	remove := func(o *oneObject) error {
		o.versions = []objectVersion{{blobstore.NullVersion, "ann bob cy"}, {"2", "bob cy"}}
		server := httptest.NewServer(o)
		defer server.Close()
		client := s3.New(s3.Options{Region: "us-east-1", BaseEndpoint: &server.URL, UsePathStyle: true, Credentials: aws.AnonymousCredentials{}})
		return newObjectWalk(blobstore.S3{API: client, Bucket: "b"}).remove(t.Context(), blobstore.Version{Key: "k", ID: blobstore.NullVersion})
	}

	raced := &oneObject{versioning: "Suspended"}
	raced.beforeChange = func() { raced.put("cy") }
	require.ErrorIs(t, remove(raced), blobstore.ErrChanged)
	assert.Equal(t, []objectVersion{{"2", "bob cy"}, {"null", "cy"}}, raced.versions)

	alone := &oneObject{versioning: "Suspended"}
	require.NoError(t, remove(alone))
	assert.Equal(t, []objectVersion{{"2", "bob cy"}, {"null", "bob cy"}}, alone.versions)

	enabled := &oneObject{versioning: "Enabled"}
	require.NoError(t, remove(enabled))
	assert.Equal(t, []objectVersion{{"2", "bob cy"}}, enabled.versions)
}
