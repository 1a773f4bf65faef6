package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	maxContextLines = 100
	maxPatternBytes = 16 << 10
	maxShownBytes   = 4 << 10
	maxLineBytes    = 16 << 20
	// A page ends at the next file after this long.
	grepPageTime = 5 * time.Second
)

type grep struct {
	api.GrepRequest
	pattern *regexp.Regexp
	// literal must occur in any line that matches.
	literal []byte
	lines   []api.Line
	room    int
}

// Grep returns a page of the lines that match. It skips files with a NUL among their first 8 KiB, and follows no symlink below the place.
func Grep(ctx context.Context, at Place, request api.GrepRequest) (matches api.Matches, err error) {
	if min(request.Before, request.After) < 0 || max(request.Before, request.After) > maxContextLines {
		return api.Matches{}, refuse(api.CodeInvalidRequest, "context is 0 to %d lines", maxContextLines)
	} else if len(request.Pattern) > maxPatternBytes {
		return api.Matches{}, refuse(api.CodeTooLarge, "the pattern is over the limit of %d bytes", maxPatternBytes)
	}
	g := grep{GrepRequest: request, lines: []api.Line{}, room: PageBytes}
	expression := string(request.Pattern)
	if request.Fixed {
		expression = regexp.QuoteMeta(expression)
	}
	if request.IgnoreCase {
		expression = "(?i)" + expression
	}
	if g.pattern, err = regexp.Compile(expression); err != nil {
		return api.Matches{}, refuse(api.CodeInvalidRequest, "%v", err)
	}
	prefix, _ := g.pattern.LiteralPrefix()
	g.literal = []byte(prefix)
	started, searched := time.Now(), false
	w := walk{Place: at}
	w.visit = func(file Place, fromLine int64) error {
		if searched && time.Since(started) > grepPageTime {
			return pageFull(0)
		} else if file.size() == 0 {
			return nil
		}
		searched = true
		err := g.file(ctx, file, fromLine)
		if errors.Is(err, bufio.ErrTooLong) {
			return refuse(api.CodeTooLarge, "%q has a line over the limit of %d MiB: exclude the file", file.Path, maxLineBytes>>20)
		} else if errors.Is(err, jetstreamfs.ErrStorage) {
			return fmt.Errorf("%q: %w", file.Path, err)
		}
		return err
	}
	matches.Cursor, err = w.page(ctx, request.Filter, request.Cursor)
	matches.Lines = g.lines
	return matches, err
}

func (g *grep) file(ctx context.Context, at Place, fromLine int64) error {
	file := at.open(ctx)
	start := make([]byte, min(file.Size(), 8<<10))
	if _, err := file.ReadAt(start, 0); err != nil || bytes.IndexByte(start, 0) >= 0 {
		return err
	}
	if file.Size() <= chunks.MaxSize && at.Mounted == nil {
		if data, err := at.Tree.Bytes(ctx, at.Entry.Content); err != nil || !bytes.Contains(data, g.literal) {
			return err
		}
	}
	return g.scan(ctx, file, api.Text(at.Path), fromLine)
}

func (g *grep) scan(ctx context.Context, file io.Reader, path api.Text, fromLine int64) error {
	scanner := bufio.NewScanner(file)
	scanner.Buffer(nil, maxLineBytes)
	scanner.Split(splitAtNewlines)
	var before []api.Line
	after := 0
	for number := int64(1); scanner.Scan() && (number%1024 != 0 || ctx.Err() == nil); number++ {
		text := scanner.Bytes()
		matched := g.pattern.Match(text)
		if !matched && after == 0 && g.Before == 0 {
			continue
		}
		line := api.Line{Path: path, Number: number, Text: api.Text(text[:min(len(text), maxShownBytes)]), Context: !matched, Truncated: len(text) > maxShownBytes}
		switch before = append(before, line); {
		case matched:
			after = g.After
		case after > 0:
			after--
		default:
			before = before[max(0, len(before)-g.Before):]
			continue
		}
		for _, line := range before {
			if line.Number < fromLine {
				continue
			}
			if g.room -= 80 + TextSize(line.Path) + TextSize(line.Text); g.room < 0 {
				return pageFull(line.Number)
			}
			g.lines = append(g.lines, line)
		}
		before = before[:0]
	}
	return errors.Join(scanner.Err(), ctx.Err())
}

// splitAtNewlines is bufio.ScanLines, except that a carriage return stays part of its line.
func splitAtNewlines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i], nil
	} else if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
