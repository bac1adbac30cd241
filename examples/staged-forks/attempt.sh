#!/bin/sh
# Usage: attempt.sh NAME SCRIPT
#
# A stand-in for an AI agent, which knows nothing of Cairn. It saves its solution,
# opens a pull request, and emails the team.
set -eu

echo "$2" >/work/slug
wget -q -O - --post-data "title=$1" http://forge.example.com/v1/pulls | grep -q '"number"'

hear() {
	while read -r reply; do
		case $reply in
		[23]??' '*) return 0 ;;
		???' '*) return 1 ;;
		esac
	done
	return 1
}
say() { printf '%s\r\n' "$@" && hear; }
converse() {
	hear && say "HELO agent" && say "MAIL FROM:<agent@example.com>" && say "RCPT TO:<team@example.com>" && say DATA &&
		say "From: agent@example.com" "To: team@example.com" "Subject: Please review $1" "" "$2" . &&
		: >/tmp/mailed && say QUIT
}

mkfifo /tmp/replies
# shellcheck disable=SC2094 # replies is a pipe
converse "$@" </tmp/replies | nc mail.example.com 25 >/tmp/replies
[ -e /tmp/mailed ]
