// Package service is a toy payment service. It makes a new charge for every
// request, so its list shows how many really arrived.
package service

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"sync"
)

// Charge is one payment.
type Charge struct {
	ID      string `json:"id"`
	Invoice string `json:"invoice"`
	Cents   int    `json:"cents"`
}

// New returns a service with no charges. POST /v1/charges makes one, and GET
// lists them.
func New() http.Handler {
	var mu sync.Mutex
	charges := []Charge{}

	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/charges", func(w http.ResponseWriter, r *http.Request) {
		var charge Charge
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&charge); err != nil || charge.Invoice == "" || charge.Cents <= 0 {
			http.Error(w, `send JSON such as {"invoice": "inv-1", "cents": 100}`, http.StatusBadRequest)
			return
		}
		charge.ID = "ch_" + rand.Text()[:8]
		mu.Lock()
		defer mu.Unlock()
		charges = append(charges, charge)
		reply(w, http.StatusCreated, charge)
	})
	mux.HandleFunc("GET /v1/charges", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		reply(w, http.StatusOK, charges)
	})
	return mux
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
