package e2e

import (
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/cluster"
)

// The constants' values are the NATS subjects, and the fields' tags their messages and the policy's input.
func TestNoGoNameIsWithdrawn(t *testing.T) {
	t.Parallel()
	compiled := variablesOf(strings.Fields(string(must(exec.Command("go", "list", "-export", "-f", "{{.ImportPath}}={{.Export}}", "../pkg/...").Output()))))
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var names []string
	for path := range compiled {
		public := must(packages.Import(path))
		for _, name := range public.Scope().Names() {
			if object := public.Scope().Lookup(name); object.Exported() {
				names = append(names, declarations(public.Name()+"."+name, object)...)
			}
		}
	}
	testenv.KeepSurface(t, "testdata/surface/go.txt", names)
}

func declarations(name string, object types.Object) (lines []string) {
	if constant, ok := object.(*types.Const); ok && !strings.HasPrefix(object.Name(), "Max") { // A limit may rise.
		return []string{name + " = " + constant.Val().ExactString()}
	} else if _, ok := object.(*types.TypeName); !ok {
		return []string{name + " " + spell(object.Type())}
	}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, name+" struct")
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprint(name, ".", field.Name(), " ", spell(field.Type()), " ", fields.Tag(i))))
			}
		}
	} else { // An interface is one line, since a new method would break those who implement it.
		lines = append(lines, name+" type "+spell(object.Type().Underlying()))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, name+"."+method.Obj().Name()+" "+spell(method.Type()))
		}
	}
	return lines
}

var parameterName = regexp.MustCompile(`([(]|, )#?\w+ `)

func spell(t types.Type) string {
	return parameterName.ReplaceAllString(types.TypeString(t, (*types.Package).Name), "$1")
}

func TestNoServerFlagRouteOrToolIsWithdrawn(t *testing.T) {
	t.Parallel()
	var names []string
	for _, program := range []string{cluster.Coordinator, cluster.IsolateWorker, cluster.VMWorker} {
		help := must(exec.Command(filepath.Join(bin, program), "--help").CombinedOutput())
		for _, flag := range regexp.MustCompile(`(?m)^ {6}(--\S+)`).FindAllSubmatch(help, -1) {
			names = append(names, program+" "+string(flag[1]))
		}
	}
	u, _ := newHome(t, "BERTH_DRIVER=none")
	testenv.KeepSurface(t, "testdata/surface/servers.txt", append(append(names, u.routes()...), u.tools()...))
}

func (u user) routes() (names []string) {
	response := must(http.Get(u.variables()["BERTH_HTTP"] + "/v1/openapi.json"))
	defer response.Body.Close()
	var document struct {
		Paths map[string]map[string]struct{ Parameters []struct{ Name, In string } }
	}
	check(json.NewDecoder(response.Body).Decode(&document))
	for path, methods := range document.Paths {
		for method, operation := range methods {
			route := "HTTP " + strings.ToUpper(method) + " " + path
			names = append(names, route)
			for _, parameter := range operation.Parameters {
				if parameter.In != "path" {
					names = append(names, route+" "+parameter.Name)
				}
			}
		}
	}
	return names
}

func (u user) tools() (names []string) {
	session := must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(u.t.Context(), &sdk.CommandTransport{Command: u.command("mcp")}, nil))
	defer session.Close()
	for _, tool := range must(session.ListTools(u.t.Context(), nil)).Tools {
		var schema struct{ Properties map[string]any }
		check(json.Unmarshal(must(json.Marshal(tool.InputSchema)), &schema))
		names = append(names, "MCP "+tool.Name)
		for argument := range schema.Properties {
			names = append(names, "MCP "+tool.Name+" "+argument)
		}
	}
	return names
}
