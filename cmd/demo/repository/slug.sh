#!/bin/sh
# Prints a title as the last part of its address.
printf '%s\n' "$1" | tr 'A-Z ' 'a-z-'
