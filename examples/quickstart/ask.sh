#!/bin/sh
# Usage: ask think|pay|report
#
# Passes a request to the running agent, and prints its answer. Ask one thing at
# a time.
set -eu

cd /run/agent
[ -p requests ]

echo "${1:-}" >requests
answer=$(cat answers)
echo "$answer"
case $answer in error:*) exit 1 ;; esac
