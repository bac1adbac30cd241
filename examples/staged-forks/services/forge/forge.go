// Package forge is a toy code host. It opens a pull request for every request, so
// its list shows how many really arrived.
package forge

import (
	"encoding/json"
	"net/http"
	"sync"
)

// Pull is one pull request.
type Pull struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
}

// New returns a forge with no pull requests. POST /v1/pulls opens one, and GET lists them.
func New() http.Handler {
	var mu sync.Mutex
	pulls := []Pull{}

	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/pulls", func(w http.ResponseWriter, r *http.Request) {
		title := r.FormValue("title")
		if title == "" {
			http.Error(w, "send a form with a title", http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		pull := Pull{Number: len(pulls) + 1, Title: title}
		pulls = append(pulls, pull)
		_ = json.NewEncoder(w).Encode(pull) // the caller has gone
	})
	mux.HandleFunc("GET /v1/pulls", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(w).Encode(pulls) // the caller has gone
	})
	return mux
}
