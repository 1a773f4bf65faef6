package tools

import "github.com/berth/berth/internal/tools/proc"

var fileTools = map[string]proc.Func{}
