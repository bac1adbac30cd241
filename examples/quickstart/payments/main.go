// Payments runs the quickstart's payment service until it is interrupted.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/service"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8402", "the address to listen on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("Charges are listed at http://%s/v1/charges", listener.Addr())
	server := http.Server{Handler: service.New(), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.Serve(listener))
}
