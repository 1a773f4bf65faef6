package telemetry

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/internal/version"
	"github.com/berth/berth/pkg/api"
)

// No label takes its value from a user, so the number of series is bounded.
var (
	buildInfo = gauge("berth_build_info", "Always 1.", "role", "version")
	logged    = counter("berth_log_messages_total", "Warnings and errors.", "level")

	jobs         = counter("berth_jobs_total", "Jobs that this process ended.", "backend", "status")
	jobSeconds   = histogram("berth_job_seconds", "Time from a job's submission to its result.", "backend")
	phaseSeconds = histogram("berth_job_phase_seconds", "Time in each phase of a job.", "backend", "phase")
	escalations  = counter("berth_escalations_total", "Abandoned attempts of the isolate, by the backend that the job went on to.", "backend")
	conflicts    = counter("berth_conflicts_total", "Commits that met a conflict, by what made them.", "source")
	syncBytes    = counter("berth_sync_bytes_total", "Content that went into Linux machines and came out, counted as each job ends.", "direction")

	requestSeconds = histogram("berth_request_seconds", "Time that a coordinator took over a request, waiting included.", "endpoint")
	requestErrors  = counter("berth_request_errors_total", "Requests that a coordinator answered with an error.", "code")
	taskFailures   = counter("berth_task_failures_total", "Runs of a coordinator's regular tasks that failed.", "task")

	workerSlots = gauge("berth_worker_slots", "Jobs that this process can run at once.", "backend")
	workerBusy  = gauge("berth_worker_busy_slots", "Jobs that this process is running.", "backend")
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

var buckets = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 30, 120, 600}

func histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	return promauto.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

func init() {
	for cache, tally := range map[string]*lru.Tally{"nodes": &lru.Nodes, "content": &lru.Content, "disk": &lru.Disk} {
		for result, count := range map[string]func() uint64{"hit": tally.Hits.Load, "miss": tally.Misses.Load} {
			promauto.NewCounterFunc(prometheus.CounterOpts{
				Name: "berth_cache_lookups_total", Help: "Lookups in the caches of workspaces' data.", ConstLabels: prometheus.Labels{"cache": cache, "result": result},
			}, func() float64 { return float64(count()) })
		}
	}
}

const none = "none"

var (
	backends = []string{api.BackendIsolate, api.BackendContainer, api.BackendVM}
	statuses = []string{
		api.StatusExited, api.StatusTimeout, api.StatusKilled, api.StatusDenied, api.StatusUnsupported, api.StatusConflict, api.StatusLost, api.StatusFailed,
	}
)

// oneOf keeps a label within its values, whatever a policy or another release has come up with.
func oneOf(values []string, value string) string {
	if slices.Contains(values, value) {
		return value
	}
	return none
}

// startMetrics makes the series that alerts watch, since Prometheus misses the increase with which a series appears.
func startMetrics(role string) {
	buildInfo.WithLabelValues(role, version.Current().Version).Set(1)
	for _, backend := range append([]string{none}, backends...) {
		for _, status := range statuses {
			jobs.WithLabelValues(backend, status)
		}
	}
	for vector, values := range map[*prometheus.CounterVec][]string{
		logged: {"warn", "error"}, syncBytes: {"in", "out"}, storeFailures: storeOperations,
		conflicts:     append([]string{FileCall}, backends...),
		escalations:   {api.BackendContainer, api.BackendVM, none},
		requestErrors: {api.CodeBusy, api.CodeInternal, api.CodeStorage, api.CodeUnavailable},
	} {
		for _, value := range values {
			vector.WithLabelValues(value)
		}
	}
}

// A Phase is a part of a job's way.
type Phase string

// The phases, in their order.
const (
	Decide  Phase = "decide"
	Enqueue Phase = "enqueue"
	Queue   Phase = "queue"
	Open    Phase = "open"
	Run     Phase = "run"
	Commit  Phase = "commit"
	Record  Phase = "record"
)

// Ended records a phase that began earlier and ends now, as a metric and as a span below the context's.
func (p Phase) Ended(ctx context.Context, backend string, began time.Time) {
	if now := time.Now(); began.After(now) { // It is by another host's clock.
		began = now
	}
	phaseSeconds.WithLabelValues(oneOf(backends, backend), string(p)).Observe(time.Since(began).Seconds())
	tracing.Past(ctx, string(p), began)
}

// JobEnded counts a job. Only the process whose write ended it calls this, so the fleet's sum counts each job once.
func JobEnded(result *api.Result) {
	backend := oneOf(backends, result.Backend)
	jobs.WithLabelValues(backend, oneOf(statuses, result.Status)).Inc()
	jobSeconds.WithLabelValues(backend).Observe(max(result.DurationMS, 0) / 1000)
	if usage := result.Usage; usage.SyncedInBytes > 0 || usage.SyncedOutBytes > 0 {
		syncBytes.WithLabelValues("in").Add(float64(max(usage.SyncedInBytes, 0)))
		syncBytes.WithLabelValues("out").Add(float64(max(usage.SyncedOutBytes, 0)))
	}
}

// Escalated counts a job that left the isolate for a backend, which is empty if policy allowed none.
func Escalated(to string) { escalations.WithLabelValues(oneOf(backends, to)).Inc() }

// FileCall is the source of a conflict that is no job's.
const FileCall = "file"

// Conflicted counts a commit that met a conflict. The source is a backend, or FileCall.
func Conflicted(source string) { conflicts.WithLabelValues(source).Inc() }

// Served times a request to one of the coordinator's endpoints.
func Served(endpoint string, began time.Time) {
	requestSeconds.WithLabelValues(endpoint).Observe(time.Since(began).Seconds())
}

// Refused counts a request that was answered with one of package api's codes.
func Refused(code string) { requestErrors.WithLabelValues(code).Inc() }

// TaskFailures returns the counter of a regular task's failed runs.
func TaskFailures(task string) prometheus.Counter { return taskFailures.WithLabelValues(task) }

// OfferSlots counts a worker's slots until withdraw is called.
func OfferSlots(backend string, count int) (withdraw func()) {
	workerBusy.WithLabelValues(backend)
	slots := workerSlots.WithLabelValues(backend)
	slots.Add(float64(count))
	return func() { slots.Sub(float64(count)) }
}

// Busy returns the gauge of a backend's running jobs.
func Busy(backend string) prometheus.Gauge { return workerBusy.WithLabelValues(backend) }
