// Package telemetry is what a server tells its operator: logs, Prometheus metrics, and exported traces.
// docs/monitoring.md lists every metric and span.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// Settings configure a process's log. Its traces follow OpenTelemetry's own variables.
type Settings struct{ LogLevel, LogFormat string }

// Flags declares the settings.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.LogLevel, "log-level", "info", "the least `level` that is logged: debug, info, warn or error")
	flags.StringVar(&s.LogFormat, "log-format", "text", "the log's `format`: text or json")
}

var levels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// Check refuses settings that cannot work.
func (s *Settings) Check() (err error) {
	if _, known := levels[strings.ToLower(s.LogLevel)]; !known {
		err = fmt.Errorf("the log level %.40q is not debug, info, warn or error", s.LogLevel)
	}
	if s.LogFormat != "text" && s.LogFormat != "json" {
		err = errors.Join(err, fmt.Errorf("the log format %.40q is not text or json", s.LogFormat))
	}
	return err
}

// Start sets up the process's log, metrics and traces, from settings that have been checked. Stop sends the last spans.
func (s *Settings) Start(role, id string) (log *slog.Logger, stop func()) {
	log = s.logger(os.Stderr)
	slog.SetDefault(log)
	startMetrics(role)
	stop, err := exportTraces(role, id, log)
	if err != nil { // The variables may be meant for another program of the same shell.
		log.Warn("traces are not exported", "error", err)
		return log, func() {}
	}
	return log, stop
}

func (s *Settings) logger(to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: levels[strings.ToLower(s.LogLevel)]}
	if s.LogFormat == "json" {
		return slog.New(countingHandler{slog.NewJSONHandler(to, options)})
	}
	return slog.New(countingHandler{slog.NewTextHandler(to, options)})
}

// A countingHandler counts warnings and errors, also those that the level keeps out of the log.
type countingHandler struct{ slog.Handler }

func (h countingHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.Handler.Enabled(ctx, level)
}

func (h countingHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelError {
		logged.WithLabelValues("error").Inc()
	} else if record.Level >= slog.LevelWarn {
		logged.WithLabelValues("warn").Inc()
	}
	if !h.Handler.Enabled(ctx, record.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h countingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return countingHandler{h.Handler.WithAttrs(attrs)}
}

func (h countingHandler) WithGroup(name string) slog.Handler {
	return countingHandler{h.Handler.WithGroup(name)}
}
