// Command empty is the baseline of start-up time.
package main

func main() {}
