package script

// Walk calls visit for every Command, *Redirect, *Word and Part of the statements, outermost first. It
// does not enter the source of substitutions.
func Walk(stmts []*Stmt, visit func(node any)) {
	for _, s := range stmts {
		if s == nil {
			continue
		}
		visit(s.Cmd)
		walkCommand(s.Cmd, visit)
		for _, r := range s.Redirects {
			visit(r)
			if r.Body != nil {
				walkWords(visit, r.Body)
			} else {
				walkWords(visit, r.Target)
			}
		}
	}
}

func walkCommand(c Command, visit func(any)) {
	switch c := c.(type) {
	case *Simple:
		walkWords(visit, c.Assigns...)
		walkWords(visit, c.Args...)
	case *Pipeline:
		Walk(c.Stages, visit)
	case *AndOr:
		Walk(c.Stmts, visit)
	case *Group:
		Walk(c.Body, visit)
	case *Subshell:
		Walk(c.Body, visit)
	case *If:
		for i, body := range c.Bodies {
			if i < len(c.Conds) {
				Walk(c.Conds[i], visit)
			}
			Walk(body, visit)
		}
	case *While:
		Walk(c.Cond, visit)
		Walk(c.Body, visit)
	case *For:
		walkWords(visit, c.Items...)
		Walk(c.Body, visit)
	case *ArithFor:
		walkWords(visit, c.Init, c.Cond, c.Step)
		Walk(c.Body, visit)
	case *Case:
		walkWords(visit, c.Subject)
		for _, arm := range c.Arms {
			walkWords(visit, arm.Patterns...)
			Walk(arm.Body, visit)
		}
	case *ArithCommand:
		walkWords(visit, c.Expr)
	case *Cond:
		if c != nil {
			walkWords(visit, c.Words...)
			walkCommand(c.X, visit)
			walkCommand(c.Y, visit)
		}
	case *Function:
		Walk([]*Stmt{c.Body}, visit)
	case *Timed:
		Walk([]*Stmt{c.Stmt}, visit)
	}
}

func walkWords(visit func(any), words ...*Word) {
	for _, w := range words {
		if w == nil {
			continue
		}
		if visit(w); w.Assign != nil {
			walkWords(visit, w.Assign.Value)
			walkWords(visit, w.Assign.Elements...)
		} else {
			walkParts(visit, w.Parts)
		}
	}
}

func walkParts(visit func(any), parts []Part) {
	for _, part := range parts {
		visit(part)
		switch part := part.(type) {
		case *Quoted:
			walkParts(visit, part.Parts)
		case *Param:
			walkWords(visit, part.Arg, part.Arg2)
		case *Arith:
			walkWords(visit, part.Expr)
		}
	}
}
