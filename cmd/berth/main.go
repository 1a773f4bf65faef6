// Command berth is Berth's command line, and its all-in-one server.
package main

import (
	"os"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/computerd"
)

func main() {
	// The server's containers run this same program as their computerd, so that one binary is enough.
	if len(os.Args) > 1 && os.Args[1] == "computerd" {
		os.Exit(computerd.Main(os.Args[2:]))
	}
	os.Exit(cli.Main(os.Args[1:]))
}
