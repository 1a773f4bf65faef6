package tools

import "github.com/berth/berth/internal/tools/proc"

var textTools = map[string]proc.Func{}
