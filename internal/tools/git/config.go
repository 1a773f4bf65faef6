package git

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/regex"
)

// The statuses of git config.
const (
	statusNoSuchKey  = 1
	statusCannotEdit = 5
)

var settingOrigins = map[string]string{
	"system": "file:/etc/gitconfig\t", "global": "file:/root/.gitconfig\t", "local": "file:.git/config\t", "command": "command line:\t",
}

// configure is git config. It acts on no setting, so it takes any.
func configure(s *repo.Session, args []string) int {
	f := s.Flags()
	var action, scope string
	var asBool, withOrigin bool
	for field, options := range map[*string][]string{
		&action: {"--get", "--get-all", "--get-regexp", "--add", "--unset", "--unset-all", "-l --list"},
		&scope:  {"--local", "--global", "--system"},
	} {
		for _, names := range options {
			f.On(names, func() {
				s.DeclineIf(*field != "", "with options that exclude each other")
				_, *field, _ = strings.Cut(names, "--")
			})
		}
	}
	f.Bool("--bool", &asBool)
	f.Bool("--show-origin", &withOrigin)
	f.InOrder = true
	operands := f.Parse(args)
	if action == "" {
		action = choose(len(operands) == 1, "get", "set")
	}
	r := repo.Find(s)
	wanted := choose(action == "list", 0, choose(action == "set" || action == "add", 2, 1))
	s.DeclineIf(len(operands) != wanted || scope == "local" && r == nil || asBool && action != "get" ||
		withOrigin && action != "list" && !strings.HasPrefix(action, "get"), "with those arguments")
	settings := slices.DeleteFunc(slices.Clone(s.Settings()), func(setting repo.Setting) bool { return scope != "" && setting.Scope != scope })
	origins := choose(withOrigin, settingOrigins, nil)
	switch action {
	case "list":
		s.DeclineIf(len(settings) == 0, "--list of a file that may not exist")
		printSettings(s, settings, origins, "=")
		return 0
	case "get-regexp":
		s.DeclineIf(strings.ToLower(operands[0]) != operands[0], "--get-regexp with capitals")
		re := s.Regexp(operands[0], regex.Options{Syntax: regex.Extended})
		settings = slices.DeleteFunc(settings, func(setting repo.Setting) bool { return !re.Match([]byte(setting.Key)) })
		printSettings(s, settings, origins, " ")
		return choose(len(settings) == 0, statusNoSuchKey, 0)
	}
	key, valid := config.Canonical(operands[0])
	s.DeclineIf(!valid, "with a malformed key")
	settings = slices.DeleteFunc(settings, func(setting repo.Setting) bool { return setting.Key != key })
	if strings.HasPrefix(action, "get") {
		return printValues(s, settings, origins, action == "get-all", asBool)
	}
	s.DeclineIf(r == nil || scope != "" && scope != "local", "that writes outside the repository")
	return editSetting(r, action, operands, len(slices.DeleteFunc(settings, func(setting repo.Setting) bool { return setting.Scope != "local" })))
}

func printSettings(s *repo.Session, settings []repo.Setting, origins map[string]string, separator string) {
	for _, setting := range settings {
		s.Print(origins[setting.Scope], setting.Key, choose(setting.Bare, "", separator), setting.Value, "\n")
	}
}

func printValues(s *repo.Session, settings []repo.Setting, origins map[string]string, all, asBool bool) int {
	for i, setting := range settings {
		if asBool {
			value, ok := setting.Bool()
			s.DeclineIf(!ok, "--bool of something else")
			setting.Value = strconv.FormatBool(value)
		}
		if all || i == len(settings)-1 {
			s.Print(origins[setting.Scope], setting.Value, "\n")
		}
	}
	return choose(len(settings) == 0, statusNoSuchKey, 0)
}

// editSetting changes a key of which the repository has so many values.
func editSetting(r *repo.Repo, action string, operands []string, values int) int {
	r.DeclineIf(values > 1 && (action == "set" || action == "unset"), "on a key with several values")
	r.DeclineIf(strings.Contains(strings.Join(operands, ""), "\r"), "with a carriage return")
	if values == 0 && len(operands) == 1 {
		return statusCannotEdit
	}
	r.EditConfig(func(f *config.File) string {
		switch action {
		case "set":
			return f.Set(operands[0], operands[1])
		case "add":
			return f.Add(operands[0], operands[1])
		}
		return unsetIn(r, f, operands[0])
	})
	return 0
}

func unsetIn(r *repo.Repo, f *config.File, key string) string {
	text, ok := f.Unset(key)
	r.DeclineIf(!ok, "in a section that is split, or near comments")
	return text
}
