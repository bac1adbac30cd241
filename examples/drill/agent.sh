#!/bin/sh
# A stand-in for an AI agent, which knows nothing of Cairn. It looks an invoice
# up, pays it, and sends a receipt.
set -eu

random() { od -An -N8 -tx8 /dev/urandom | tr -d ' '; }

# Like most SDKs, it makes up a key for each call and retries a failure.
post() {
	key=$(random)
	for _ in 1 2; do
		wget -q -O - --header "Idempotency-Key: $key" --header "Content-Type: application/json" \
			--post-data "$2" "$1" && return
	done
	return 1
}

invoice=$(wget -q -O - "http://pay.example.com/v1/invoices/$1")
charge=$(post http://pay.example.com/v1/charges "$invoice")
post http://mail.example.com/v1/receipts "$charge"
