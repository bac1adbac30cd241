package upgrade

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// service is the outside world. It acts on each request that has the secret.
type service struct {
	address string
	effects atomic.Int64
	// failing makes it answer 500 after acting, which leaves a doubt.
	failing atomic.Bool
}

func newService(t *testing.T) *service {
	s := new(service)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "kept-secret" {
			http.Error(w, "no secret", http.StatusUnauthorized)
			return
		}
		effect := s.effects.Add(1)
		if s.failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, "effect ", effect, ";")
	}))
	t.Cleanup(server.Close)
	s.address = server.Listener.Addr().String()
	return s
}

// post is a script that prints the answer, or the status of a failure.
func post(path, invoice string) string {
	return fmt.Sprintf(`wget -qO- --header 'Content-Type: application/json' --post-data '{"invoice": %q}' http://pay.test%s 2>&1 | sed 's|.*HTTP/1.1 \(...\).*|\1|';`, invoice, path)
}
