// Payments runs the quickstart's payment service and mail server until it is interrupted.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/mailbox"
	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/service"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8402", "the address to listen on")
	mailAddress := flag.String("listen-smtp", "127.0.0.1:8425", "the address to take email on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	mailListener, err := net.Listen("tcp", *mailAddress)
	if err != nil {
		log.Fatal(err)
	}
	box := mailbox.New()
	go func() { log.Fatal(box.SMTP.Serve(mailListener)) }()

	mux := http.NewServeMux()
	mux.Handle("/", service.New())
	mux.Handle("GET /v1/messages", box)
	log.Printf("Charges are listed at http://%[1]s/v1/charges, and emails at http://%[1]s/v1/messages", listener.Addr())
	server := http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	log.Fatal(server.Serve(listener))
}
