#!/bin/sh
# A stand-in for an AI agent. It knows nothing of Cairn: all that it remembers
# is in this shell's variables, and it pays by plain HTTP.
set -eu

thought=none
receipt=null
replayed=false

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

report() {
	printf '{"thought": "%s", "receipt": %s, "replayed": %s, "host": "%s", "identity": %s}\n' \
		"$thought" "$receipt" "$replayed" "$(hostname)" "$(cat /run/cairn/identity.json)"
}

mkdir -p /run/agent
cd /run/agent
mkfifo answers requests

while :; do
	read -r request <requests || continue
	case $request in
	think) thought=$(random) && report ;;
	pay) if pay; then report; fi ;;
	report) report ;;
	*) echo "error: ask for think, pay or report" ;;
	esac >answers
done
