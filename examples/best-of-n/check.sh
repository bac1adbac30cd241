#!/bin/sh
# Prints how many of four cases /work/slug gets right.
passed=0
expect() {
	if [ "$(echo "$1" | sh /work/slug)" = "$2" ]; then
		passed=$((passed + 1))
	fi
}
expect "hello" "hello"
expect "Hello World" "hello-world"
expect "fish & chips" "fish-chips"
expect "Really?" "really"
echo "$passed"
