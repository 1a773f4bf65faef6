// Computerd is the first process of a Berth Linux machine. A vm-worker starts it.
package main

import (
	"fmt"
	"os"

	"github.com/berth/berth/internal/computerd"
	"github.com/berth/berth/internal/version"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println(version.Line("computerd"))
		return
	}
	os.Exit(computerd.Main(os.Args[1:]))
}
