package store

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

// answering gives one answer to every request with a method.
func answering(method string, status int, body string) s3test.Dialect {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != method {
			return false
		}
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
		return true
	}
}

func refusal(code string) string { return "<Error><Code>" + code + "</Code></Error>" }

func testDeleteAnswers(t *testing.T, site *site) {
	b := site.host().backend
	for _, answer := range []struct {
		status int
		body   string
		gone   bool
	}{
		{http.StatusNotFound, refusal("NoSuchKey"), true}, // Google Cloud Storage
		{http.StatusOK, "", true},
		{http.StatusNotFound, refusal("NoSuchBucket"), false},
		{http.StatusForbidden, refusal("AccessDenied"), false},
	} {
		site.Speak(answering(http.MethodDelete, answer.status, answer.body))
		if err := b.remove(t.Context(), "x/none"); (err == nil) != answer.gone {
			t.Errorf("the answer %d %s gave %v", answer.status, answer.body, err)
		}
	}
}

// Google Cloud Storage and R2 take one write a second to each name.
func testRewriteLimit(t *testing.T, site *site) {
	s := site.host()
	check(t, s.Claim(t.Context(), "ours"))
	site.Speak(answering(http.MethodPut, http.StatusTooManyRequests, refusal("SlowDown")))
	if err := s.Claim(t.Context(), "ours"); err != nil {
		t.Errorf("writing what is there already: %v", err)
	}
	if err := s.Claim(t.Context(), "other"); !IsOutage(err) {
		t.Errorf("a write that was refused gave %v", err)
	}
}

// Some services list in an order of their own, and a console makes a folder as an empty object.
func testListingAnswers(t *testing.T, site *site) {
	s := site.host()
	listing := "<ListBucketResult>"
	for _, name := range []string{"b", "", "a"} {
		listing += fmt.Sprintf("<Contents><Key>%s%s%s</Key></Contents>", s.backend.(*bucket).prefix, claimsPrefix, name)
	}
	site.Speak(answering(http.MethodGet, http.StatusOK, listing+"</ListBucketResult>"))
	if claims, err := s.Claims(t.Context()); err != nil || !slices.Equal(claims, []string{"a", "b"}) {
		t.Errorf("got %q, %v", claims, err)
	}
}
