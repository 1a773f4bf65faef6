package worker

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/job"
)

// redact takes out of a reason, which goes in the decision log, each word that may have come from the job's environment or input.
func (a *attempt) redact(reason string) string {
	const shortest = 4 // A shorter word would match by chance.
	given, base := append([][]byte{a.job.Stdin, a.job.Input}, a.job.Args...), job.BaseEnv()
	var values []string
	for _, variable := range a.Env {
		if _, value, _ := strings.Cut(variable, "="); !slices.Contains(base, variable) {
			given, values = append(given, []byte(value)), append(values, strings.Fields(value)...)
		}
	}
	words := strings.Split(reason, " ")
	for i, word := range words {
		if unquoted, err := strconv.Unquote(word); err == nil {
			word = unquoted
		}
		if word = strings.Trim(word, `"',:()`); len(word) < shortest || strings.Contains(a.Command, word) {
			continue
		}
		// Streamed input is not at hand, so with it only the words that every reason has are spared.
		if (a.job.StdinOpen && word != "needs" && word != "Linux") ||
			slices.ContainsFunc(given, func(text []byte) bool { return bytes.Contains(text, []byte(word)) }) ||
			slices.ContainsFunc(values, func(value string) bool { return len(value) >= shortest && strings.Contains(word, value) }) {
			words[i] = "…"
		}
	}
	return strings.Join(slices.Compact(words), " ")
}
