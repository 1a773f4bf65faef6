// Computerd is the first process of a Berth Linux machine. A vm-worker starts it.
package main

import (
	"os"

	"github.com/berth/berth/internal/computerd"
)

func main() { os.Exit(computerd.Main(os.Args[1:])) }
