package object

import "strings"

// Spaces is what git takes for white space.
const Spaces = " \t\n\r"

// SkipBlankLines returns text from its first line that has more than white space.
func SkipBlankLines(text string) string {
	rest := strings.TrimLeft(text, Spaces)
	if rest == "" {
		return ""
	}
	return text[strings.LastIndexByte(text[:len(text)-len(rest)], '\n')+1:]
}

// SplitMessage returns the first paragraph of a message on one line, and the paragraphs after it.
func SplitMessage(message string) (subject, body string) {
	var lines []string
	for body = SkipBlankLines(message); body != ""; {
		line, rest, _ := strings.Cut(body, "\n")
		if line = strings.TrimRight(line, Spaces); line == "" {
			break
		}
		lines, body = append(lines, line), rest
	}
	return strings.Join(lines, " "), SkipBlankLines(body)
}

// CleanMessage drops trailing white space and surplus blank lines, and comment lines if asked to.
func CleanMessage(message string, dropComments bool) string {
	var out strings.Builder
	gap := false
	for line := range strings.Lines(message) {
		switch line = strings.TrimRight(line, Spaces); {
		case line == "":
			gap = out.Len() > 0
		case dropComments && line[0] == '#':
		default:
			if gap {
				out.WriteByte('\n')
			}
			gap = false
			out.WriteString(line + "\n")
		}
	}
	return out.String()
}
