// Package locale says which locales the isolate has, for the shell and the utilities alike.
package locale

// IsVariable reports whether a variable chooses a locale. Every category counts, even that of
// paper sizes: where one names a locale that the machine lacks, glibc falls back to C for all.
func IsVariable(name string) bool {
	switch name {
	case "LANG", "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT",
		"LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME":
		return true
	}
	return false
}

// IsServed reports whether such a variable's value chooses C, C.UTF-8 or nothing.
func IsServed(value string) bool {
	switch value {
	case "", "C", "POSIX", "C.UTF-8", "C.utf8":
		return true
	}
	return false
}
