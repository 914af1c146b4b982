// Command snodo-bot turns labelled issues into validated change requests.
package main

import "github.com/snodo-bot/snodo-bot/cmd"

func main() { cmd.Main() }
