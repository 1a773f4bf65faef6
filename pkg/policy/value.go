package policy

import "github.com/open-policy-agent/opa/v1/ast"

// value builds the input directly. That is several times faster than going through JSON, and keeps
// names that are not UTF-8 as they are. A test holds it equal to the JSON form, which the log has.
func (in Input) value() ast.Object {
	value := ast.NewObject(
		text("action", in.Action),
		field("caller", ast.NewTerm(addSet(ast.NewObject(text("tenant", in.Caller.Tenant), text("name", in.Caller.Name)), "token", in.Caller.Token))),
		field("workspace", ast.ObjectTerm(text("name", in.Workspace.Name), field("labels", object(in.Workspace.Labels)))),
	)
	if in.Exec != nil {
		value.Insert(ast.StringTerm("exec"), in.Exec.term())
	}
	addSet(value, "operation", in.Operation)
	addSet(value, "path", in.Path)
	addSet(value, "target", in.Target)
	addSet(value, "host", in.Host)
	if in.Port != 0 {
		value.Insert(ast.StringTerm("port"), ast.IntNumberTerm(in.Port))
	}
	if in.Asked {
		value.Insert(ast.StringTerm("asked"), ast.BooleanTerm(true))
	}
	if len(in.Secrets) > 0 {
		secrets := list("secrets", in.Secrets)
		value.Insert(secrets[0], secrets[1])
	}
	if len(in.Mounts) > 0 {
		value.Insert(ast.StringTerm("mounts"), object(in.Mounts))
	}
	if len(in.Labels) > 0 {
		value.Insert(ast.StringTerm("labels"), object(in.Labels))
	}
	if len(in.Settings) > 0 {
		settings := ast.NewObject()
		for name, number := range in.Settings {
			settings.Insert(ast.StringTerm(name), ast.IntNumberTerm(int(number)))
		}
		value.Insert(ast.StringTerm("settings"), ast.NewTerm(settings))
	}
	return value
}

// addSet adds a text to an object, unless it is empty.
func addSet(to ast.Object, name, value string) ast.Object {
	if value != "" {
		to.Insert(ast.StringTerm(name), ast.StringTerm(value))
	}
	return to
}

func (e *Exec) term() *ast.Term {
	fields := [][2]*ast.Term{
		text("job", e.Job), text("command", e.Command), text("language", e.Language), text("backend", e.Backend),
		list("programs", e.Programs), list("lacks", e.Lacks), list("available", e.Available),
		field("timeout_ms", ast.IntNumberTerm(int(e.TimeoutMS))), field("dry_run", ast.BooleanTerm(e.DryRun)),
		text("image", e.Image), list("hosts", e.Hosts), field("terminal", ast.BooleanTerm(e.Terminal)),
		field("detach", ast.BooleanTerm(e.Detach)), field("service", ast.BooleanTerm(e.Service)),
	}
	if from := e.Escalation; from != nil {
		fields = append(fields, field("escalation", ast.ObjectTerm(text("from", from.From), text("cause", from.Cause), text("reason", from.Reason))))
	}
	if len(e.Hidden) > 0 {
		fields = append(fields, list("hidden", e.Hidden))
	}
	if len(e.ReadOnly) > 0 {
		fields = append(fields, list("read_only", e.ReadOnly))
	}
	return ast.ObjectTerm(fields...)
}

// changes stops one past the limit.
func (in Input) changes() (terms []*ast.Term, err error) {
	if in.Changes == nil {
		return nil, nil
	}
	pathKey, opKey := ast.StringTerm("path"), ast.StringTerm("op")
	for change, err := range in.Changes {
		if err != nil || len(terms) > maxChanges {
			return terms, err
		}
		terms = append(terms, ast.ObjectTerm(ast.Item(pathKey, ast.StringTerm(string(change.Path))), ast.Item(opKey, ast.StringTerm(change.Op))))
	}
	return terms, nil
}

func field(name string, value *ast.Term) [2]*ast.Term { return ast.Item(ast.StringTerm(name), value) }

func text(name, value string) [2]*ast.Term { return field(name, ast.StringTerm(value)) }

func list(name string, values []string) [2]*ast.Term {
	terms := make([]*ast.Term, len(values))
	for i, value := range values {
		terms[i] = ast.StringTerm(value)
	}
	return field(name, ast.ArrayTerm(terms...))
}

func object(values map[string]string) *ast.Term {
	fields := make([][2]*ast.Term, 0, len(values))
	for name, value := range values {
		fields = append(fields, text(name, value))
	}
	return ast.ObjectTerm(fields...)
}
