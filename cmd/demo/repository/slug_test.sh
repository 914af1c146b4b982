#!/bin/sh
expect() {
	got=$(sh slug.sh "$1")
	[ "$got" = "$2" ] || { echo "FAIL: the slug of '$1' is '$got', not '$2'"; exit 1; }
}

expect 'Hello World' 'hello-world'
expect 'Top 10 Tips' 'top-10-tips'
echo ok
