package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

const (
	sender    = "agent@example.com"
	recipient = "ann@example.org"
)

// mail sends a text over STARTTLS, with a new date and message ID, and with the
// password in $SMTP_PASSWORD. It prints the server's reply.
func mail(args []string) error {
	if len(args) != 2 {
		return errors.New("mail takes HOST:PORT and a text")
	}
	client, err := smtp.DialStartTLS(args[0], nil)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Auth(sasl.NewPlainClient("", sender, os.Getenv("SMTP_PASSWORD"))); err != nil {
		return err
	}
	if err := client.Mail(sender, nil); err != nil {
		return err
	}
	if err := client.Rcpt(recipient, nil); err != nil {
		return err
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	fmt.Fprintf(data, "From: %s\nTo: %s\nSubject: Invoice\nDate: %s\nMessage-ID: <%s@example.com>\n\n%s\n",
		sender, recipient, time.Now().Format(time.RFC1123Z), rand.Text(), args[1])
	reply, err := data.CloseWithResponse()
	if err != nil {
		return err
	}
	fmt.Println(reply.StatusText)
	return client.Quit()
}
