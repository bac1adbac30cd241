#!/bin/sh
# A stand-in for an AI agent. It knows nothing of Cairn: all that it remembers
# is in this shell's variables, it pays by plain HTTP, and it sends the receipt by SMTP.
set -eu

thought=none
receipt=null
replayed=false
email=

random() { od -An -N8 -tx8 /dev/urandom | tr -d ' '; }

pay() {
	[ "$receipt" = null ] || return 0 # it remembers paying

	# Like most SDKs it makes up a key for each call, so the service cannot tell
	# a fork's repeat from a new charge. -S writes the response's headers.
	if receipt=$(wget -q -S -O - \
		--header "Idempotency-Key: $(random)" \
		--header "Content-Type: application/json" \
		--post-data '{"invoice": "inv-1001", "cents": 4200}' \
		http://pay.example.com/v1/charges 2>headers); then
		if grep -qi 'Idempotent-Replayed: true' headers; then replayed=true; fi
	else
		receipt=null
		echo "error: $(cat headers)"
		return 1
	fi
}

# hear reads the mail server's reply, and fails if it is a refusal.
hear() {
	while read -r reply; do
		echo "$reply" | tr -d '\r' >>heard
		case $reply in
		???-*) ;; # it has more lines
		[23]*) return 0 ;;
		*) return 1 ;;
		esac
	done
	return 1
}

say() { printf '%s\r\n' "$@" && hear; }

# Like any mail library it makes up a date and an ID for each message. It has no
# password to log in with.
converse() {
	hear && say "EHLO $(hostname)" &&
		say "MAIL FROM:<agent@example.com>" && say "RCPT TO:<accounts@example.com>" && say DATA &&
		say "From: agent@example.com" "To: accounts@example.com" "Subject: Receipt for inv-1001" \
			"Date: $(date -R)" "Message-ID: <$(random)@example.com>" "" "$receipt" . &&
		say QUIT
}

send_receipt() {
	[ -z "$email" ] || return 0 # it remembers sending

	: >heard
	# shellcheck disable=SC2094 # replies is a pipe
	converse <replies | nc mail.example.com 25 >replies 2>>heard
	email=$(grep -o 'msg_[A-Z0-9]*' heard) && return
	echo "error: the receipt was not sent: $(tail -n 1 heard)"
	return 1
}

report() {
	printf '{"thought": "%s", "receipt": %s, "replayed": %s, "email": "%s", "host": "%s", "identity": %s}\n' \
		"$thought" "$receipt" "$replayed" "$email" "$(hostname)" "$(cat /run/cairn/identity.json)"
}

mkdir -p /run/agent
cd /run/agent
mkfifo answers requests replies

while :; do
	read -r request <requests || continue
	case $request in
	think) thought=$(random) && report ;;
	pay) if pay && send_receipt; then report; fi ;;
	report) report ;;
	*) echo "error: ask for think, pay or report" ;;
	esac >answers
done
