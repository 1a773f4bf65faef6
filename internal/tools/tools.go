// Package tools lists the utilities that run natively in the worker, over a job's file view.
// Each gives what the GNU tool gives, or declines. Package proc is their contract.
package tools

import "github.com/berth/berth/internal/tools/proc"

// Lookup returns the utility of that name, or nil.
func Lookup(name string) proc.Func {
	for _, table := range []map[string]proc.Func{textTools, fileTools, networkTools} {
		if utility := table[name]; utility != nil {
			return utility
		}
	}
	return nil
}

// Has reports whether there is a utility of that name.
func Has(name string) bool { return Lookup(name) != nil }
