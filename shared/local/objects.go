package local

import (
	"maps"
	"net/http"
	"net/http/httptest"
)

// DenyListBucket sets whether the named function's role lacks s3:ListBucket. S3 then
// refuses its listings, and answers 403 in place of 404 for a missing object.
func (s *Stack) DenyListBucket(function string, denied bool) {
	s.gateway.cannotList.Store(function, denied)
}

// objects returns the S3 that a function sees.
func (g *gateway) objects(function string) http.Handler {
	if denied, _ := g.cannotList.Load(function); denied != true {
		return g.stores
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action, response := describeS3(r).Action, httptest.NewRecorder()
		g.stores.ServeHTTP(response, r)
		if action == "s3:ListBucket" || action == "s3:GetObject" && response.Code == http.StatusNotFound {
			refuse(w, serviceS3, http.StatusForbidden, "AccessDenied", function+" is not authorized to perform: s3:ListBucket.")
			return
		}
		maps.Copy(w.Header(), response.Header())
		w.WriteHeader(response.Code)
		_, _ = response.Body.WriteTo(w) // fails only if the caller has gone
	})
}
