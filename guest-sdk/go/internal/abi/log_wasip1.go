package abi

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
)

func init() { slog.SetDefault(slog.New(logHandler{})) }

// logHandler writes to the host's log, which adds the time and the plugin's name, and filters by level.
type logHandler struct {
	// The attributes so far, each with a space ahead of it.
	attributes string
	// The open groups, each with a dot after it.
	groups string
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	for attribute := range record.Attrs {
		h.attributes += format(h.groups, attribute)
	}
	// The contract's levels are trace, and then these.
	level, _ := slices.BinarySearch([]slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError}, record.Level+1)
	logLog(uint32(level), strings.ToValidUTF8(record.Message+h.attributes, "\uFFFD"))
	return nil
}

func (h logHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	for _, attribute := range attributes {
		h.attributes += format(h.groups, attribute)
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.groups += name + "."
	return h
}

func format(groups string, attribute slog.Attr) string {
	value := attribute.Value.Resolve().String()
	if value == "" || strings.ContainsAny(value, ` "=`) {
		value = strconv.Quote(value)
	}
	return " " + groups + attribute.Key + "=" + value
}
