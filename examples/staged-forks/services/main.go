// Services runs the example's code host and mail server until it is interrupted.
package main

import (
	"log"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/mailbox"
	"github.com/cairn-runtime/terraform-provider-cairn/examples/staged-forks/services/forge"
)

func main() {
	box := mailbox.New()
	box.SMTP.Addr = "127.0.0.1:8426"
	go func() { log.Fatal(box.SMTP.ListenAndServe()) }()

	mux := http.NewServeMux()
	mux.Handle("/", forge.New())
	mux.Handle("GET /v1/messages", box)
	server := http.Server{Addr: "127.0.0.1:8403", Handler: mux, ReadHeaderTimeout: time.Minute}
	log.Printf("Pull requests are listed at http://%[1]s/v1/pulls, and emails at http://%[1]s/v1/messages", server.Addr)
	log.Fatal(server.ListenAndServe())
}
