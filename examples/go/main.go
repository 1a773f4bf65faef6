// Command go writes a file, runs a command on it with its output streamed, and undoes what that changed.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

const name = "example-go"

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt) // Ctrl-C then kills the job.
	defer stop()
	berth, err := client.Connect(os.Getenv("NATS_URL"), nats.Token(os.Getenv("NATS_TOKEN")))
	if err != nil {
		return err
	}
	defer berth.Close()

	workspace := berth.Workspace(name)
	if _, err := workspace.WriteFile(ctx, "fruit.txt", []byte("pear\napple\npear\n")); err != nil {
		return err
	}

	request := api.ExecRequest{Workspace: name, Command: "sort -u fruit.txt | tee sorted.txt"}
	result, err := berth.Run(ctx, request, os.Stdout, os.Stderr)
	if err != nil {
		return err
	} else if result.Status != api.StatusExited { // It was denied, timed out, or the like.
		return fmt.Errorf("%s: %s", result.Status, result.Reason)
	}
	fmt.Printf("exit code %d in the %s\n", *result.ExitCode, result.Backend)
	for _, change := range result.Changes {
		fmt.Println(change.Op, change.Path)
	}

	undone, err := workspace.Undo(ctx, result.Job)
	if err != nil {
		return err
	}
	for _, change := range undone.Changes {
		fmt.Println("undo:", change.Op, change.Path)
	}
	return nil
}
