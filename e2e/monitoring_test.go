package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/testenv/collector"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/api"
)

// get returns the body at a path, or the error.
func get(address, path string) string {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // What is missing shows.
	return string(body)
}

// metrics holds the sums of some processes' series.
type metrics map[string]float64

func scrape(addresses ...string) metrics {
	sums := metrics{}
	for _, address := range addresses {
		for line := range strings.Lines(get(address, "/metrics")) {
			if at := strings.LastIndexByte(line, ' '); at > 0 && line[0] != '#' {
				value, _ := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64) // An error's words count as zero.
				sums[line[:at]] += value
			}
		}
	}
	return sums
}

func TestAFleetIsObservable(t *testing.T) {
	t.Parallel()
	var spans collector.Collector
	server := httptest.NewServer(&spans)
	t.Cleanup(server.Close)
	f, gateway := newFleet(t), servers.FreeAddress(t)
	f.processes["coordinator"].Stop()
	f.own = append(f.own, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL, "OTEL_BSP_SCHEDULE_DELAY=100")
	at := map[string]string{}
	for id, args := range map[string][]string{
		"watched": {"coordinator", "--gateway", gateway}, "isolate": {"isolate-worker", "--isolate-slots", "2"}, "linux": {"vm-worker"},
		"unfit": {"vm-worker", "--driver", "qemu", "--qemu", "/no/qemu"},
	} {
		at[id] = servers.FreeAddress(t)
		f.start(id, args[0], append(args[1:], "--monitor", at[id])...)
	}
	eventually(t, "the unfit worker says so", func() bool { return strings.Contains(get(at["unfit"], "/readyz"), "vm backend is unavailable") })
	f.awaitWorkers(3)
	if slices.ContainsFunc(f.status().Workers, func(w api.Worker) bool { return w.ID == "linux" && w.Problem != "" }) {
		f.needLinux()
	}
	for _, address := range []string{at["watched"], at["isolate"], at["linux"], gateway} {
		eventually(t, address+" is ready", func() bool { return get(address, "/readyz") == "ok\n" })
	}

	f.traceAnEscalation(&spans, gateway)
	f.countAQueue(at["watched"], at["isolate"])
	// The other processes have to fetch this from S3.
	f.try(strings.Repeat("private\n", 20_000), "write", "-w", "private", "long")
	f.expect("20000\n20000\n", "exec", "-w", "private", "--backend", "isolate", "wc -l <long; wc -l <long")
	f.berth("exec", "-w", "private", "--backend", "container", "tac long >short")
	f.try("", "read", "-w", "private", "missing")

	all := scrape(slices.Collect(maps.Values(at))...)
	for series, want := range map[string]float64{
		`berth_jobs_total{backend="isolate",status="exited"}`: 3, `berth_jobs_total{backend="isolate",status="killed"}`: 5, `berth_jobs_total{backend="container",status="exited"}`: 3,
		`berth_escalations_total{backend="container"}`: 2, `berth_job_phase_seconds_count{backend="container",phase="queue"}`: 3,
		`berth_request_errors_total{code="ENOENT"}`: 1, `berth_fleet_slots{backend="isolate"}`: 2, `berth_fleet_workers{backend="vm"}`: 0,
	} {
		if got, ok := all[series]; !ok || got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	for series, least := range map[string]float64{
		`berth_conflicts_total{source="isolate"}`: 1, `berth_sync_bytes_total{direction="in"}`: 160_000, `berth_sync_bytes_total{direction="out"}`: 1,
		`berth_store_bytes_total{operation="put"}`: 160_000, `berth_store_bytes_total{operation="get"}`: 160_000,
		`berth_cache_lookups_total{cache="disk",result="miss"}`: 1, `berth_cache_lookups_total{cache="content",result="hit"}`: 1,
		`berth_stream_writes_total{stream="BERTH_DECISIONS"}`: 11, "go_goroutines": 4, "process_open_fds": 4,
	} {
		if all[series] < least {
			t.Errorf("%s is %v, want at least %v", series, all[series], least)
		}
	}
	if text := fmt.Sprint(all, spans.Spans()); strings.Contains(text, "private") {
		t.Errorf("a user's text is in the metrics or the spans: %s", text)
	}
	checkMetricNames(t, all)
}

// traceAnEscalation follows a job from the command line, and a tenant's from HTTP, through both backends.
func (f *fleet) traceAnEscalation(spans *collector.Collector, gateway string) {
	const command, caller = "echo private >f; cat /proc/uptime", "b7ad6b7169203331"
	byCommand, byHTTP := strings.Repeat("1a", 16), strings.Repeat("2b", 16)
	traced := user{f.t, append(slices.Clone(f.env), "TRACEPARENT=00-"+byCommand+"-"+caller+"-01")}
	job := traced.result("exec", "-w", "private", command).Job

	token := strings.TrimSpace(f.berth("token", "create", "alice", "--tenant", "acme"))
	request := must(http.NewRequest(http.MethodPost, "http://"+gateway+"/v1/exec", strings.NewReader(`{"workspace": "private", "command": "`+command+`"}`)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Traceparent": {"00-" + byHTTP + "-" + caller + "-01"}}
	response := must(http.DefaultClient.Do(request))
	if body := must(io.ReadAll(response.Body)); response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s %s", response.Status, body)
	}

	ways := func(trace string) map[string]collector.Span {
		byID, found := map[string]collector.Span{}, map[string]collector.Span{}
		for _, span := range spans.Spans() {
			if span.Trace == trace {
				byID[span.ID] = span
			}
		}
		for _, span := range byID {
			way, id := "", span.ID
			for ; byID[id].ID != ""; id = byID[id].Parent {
				way = " > " + byID[id].Name + way
			}
			if id == caller {
				found[way[3:]] = span
			}
		}
		return found
	}
	for trace, root := range map[string]string{byCommand: "exec", byHTTP: "POST /v1/exec > exec"} {
		for below, service := range map[string]string{
			"decide": "coordinator", "enqueue": "coordinator", "job > queue": "isolate-worker", "job > run": "isolate-worker",
			"job > escalate > decide": "coordinator", "job > escalate > job > open": "vm-worker", "job > escalate > job > commit": "vm-worker",
			"job > escalate > job > record": "vm-worker",
		} {
			way := root + " > " + below
			eventually(f.t, "there is a span "+way, func() bool { return ways(trace)[way].Attributes["service.name"] == "berth-"+service })
		}
	}
	if span := ways(byCommand)["exec > job > escalate > job"]; span.Attributes["berth.job"] != job || span.Attributes["berth.status"] != api.StatusExited {
		f.t.Errorf("the span of job %s is %+v", job, span)
	}
}

// countAQueue gives two slots five jobs and kills them, and then has two jobs fight over a file.
func (f *fleet) countAQueue(coordinator, worker string) {
	var held []string
	for range 5 {
		held = append(held, f.result("exec", "-w", "private", "--detach", "--backend", "isolate", "sleep 600").Job)
	}
	eventually(f.t, "jobs wait", func() bool {
		now := scrape(coordinator, worker)
		waiting, running := now[`berth_queue_jobs{backend="isolate",state="waiting"}`], now[`berth_queue_jobs{backend="isolate",state="running"}`]
		return waiting >= 2 && running >= 2 && waiting+running == 5 && now[`berth_worker_busy_slots{backend="isolate"}`] == 2
	})
	for _, job := range held {
		f.berth("kill", job)
		f.result("wait", job)
	}
	var rivals sync.WaitGroup
	conn := f.connect("operator")
	for range 2 {
		rivals.Go(func() { f.requestOn(conn, api.BackendIsolate, "private", "sleep 1; echo >>contested") })
	}
	rivals.Wait()
}

var (
	metricName = regexp.MustCompile(`\b(?:berth|go|process)_[a-z_]+\b`)
	labelName  = regexp.MustCompile(`(\w+)(?:=|=~|!=|!~)\\?"`)
	ofBuckets  = regexp.MustCompile(`_(bucket|sum|count)$`)
)

// checkMetricNames holds the manual, the alerts and the scaling policies to the series that were seen.
func checkMetricNames(t *testing.T, seen metrics) {
	labels := map[string][]string{}
	for series := range seen {
		name := ofBuckets.ReplaceAllString(metricName.FindString(series), "")
		labels[name] = append(labels[name], "")
		for _, match := range labelName.FindAllStringSubmatch(series, -1) {
			labels[name] = append(labels[name], match[1])
		}
	}
	manual := string(must(os.ReadFile("../docs/monitoring.md")))
	for name, has := range labels {
		_, row, listed := strings.Cut(manual, "\n| `"+name+"` |")
		row, _, _ = strings.Cut(row, "\n")
		for _, label := range slices.Compact(slices.Sorted(slices.Values(has))) {
			if strings.HasPrefix(name, "berth_") && label != "le" && (!listed || (label != "" && !strings.Contains(row, "`"+label+"`"))) {
				t.Errorf("docs/monitoring.md lacks %s{%s}", name, label)
			}
		}
	}
	for _, file := range slices.Concat(must(filepath.Glob("../docs/*.md")), must(filepath.Glob("../deploy/*/*"))) {
		for _, use := range regexp.MustCompile(`\b(berth_[a-z]+_[a-z_]+|go_goroutines|process_[a-z]+_[a-z_]+)(\{[^}]*)?`).FindAllStringSubmatch(string(must(os.ReadFile(file))), -1) {
			has, known := labels[ofBuckets.ReplaceAllString(use[1], "")]
			for _, match := range labelName.FindAllStringSubmatch(use[2], -1) {
				known = known && (slices.Contains(has, match[1]) || match[1] == "job") // Prometheus adds that one.
			}
			if !known {
				t.Errorf("%s names %s, which no process reports", file, use[0])
			}
		}
	}
}
