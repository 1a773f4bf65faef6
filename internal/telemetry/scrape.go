package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Survey is the state that the whole fleet shares. Every coordinator reports the same.
type Survey struct {
	// Backends need not list those that have neither jobs nor workers.
	Backends map[string]Load
	Streams  []Stream
}

// Load is a backend's work and capacity.
type Load struct{ Waiting, Running, Workers, Slots int }

// A Stream is one of Berth's in JetStream.
type Stream struct {
	Name                    string
	Messages, Bytes, Writes uint64
	// Behind counts the replicas that are down or catching up.
	Behind int
}

// A survey is well within Prometheus's default of ten seconds for a scrape.
const surveyTimeout = 4 * time.Second

var (
	queueJobs      = prometheus.NewDesc("berth_queue_jobs", "Jobs in the fleet's queue.", []string{"backend", "state"}, nil)
	fleetWorkers   = prometheus.NewDesc("berth_fleet_workers", "The fleet's workers that take jobs.", []string{"backend"}, nil)
	fleetSlots     = prometheus.NewDesc("berth_fleet_slots", "Jobs that those workers can run at once.", []string{"backend"}, nil)
	streamMessages = prometheus.NewDesc("berth_stream_messages", "Messages that a JetStream stream holds.", []string{"stream"}, nil)
	streamBytes    = prometheus.NewDesc("berth_stream_bytes", "Bytes that each replica of a stream holds.", []string{"stream"}, nil)
	streamWrites   = prometheus.NewDesc("berth_stream_writes_total", "Messages that a stream has been given.", []string{"stream"}, nil)
	streamBehind   = prometheus.NewDesc("berth_stream_replicas_behind", "Replicas of a stream that are down or catching up.", []string{"stream"}, nil)
)

// A surveyor asks the fleet at each scrape, so that a fleet that nobody watches pays nothing.
type surveyor struct {
	source atomic.Pointer[func(context.Context) (Survey, error)]
	// asking keeps a burst of scrapes from becoming a burst of requests to JetStream.
	asking sync.Mutex
}

var fleet surveyor

func init() { prometheus.MustRegister(&fleet) }

// SurveyBy has each scrape ask a source, until stop is called.
func SurveyBy(source func(context.Context) (Survey, error)) (stop func()) {
	fleet.source.Store(&source)
	return func() { fleet.source.CompareAndSwap(&source, nil) }
}

func (*surveyor) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{queueJobs, fleetWorkers, fleetSlots, streamMessages, streamBytes, streamWrites, streamBehind} {
		descriptions <- description
	}
}

// Collect reports nothing if the fleet cannot be asked: a zero would have an autoscaler stop workers.
func (s *surveyor) Collect(metrics chan<- prometheus.Metric) {
	source := s.source.Load()
	if source == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	s.asking.Lock()
	survey, err := (*source)(ctx)
	if s.asking.Unlock(); err != nil {
		slog.Warn("the metrics lack the fleet's queues and streams", "error", err)
		return
	}
	report := func(description *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	for _, backend := range backends {
		load := survey.Backends[backend]
		report(queueJobs, float64(load.Waiting), backend, "waiting")
		report(queueJobs, float64(load.Running), backend, "running")
		report(fleetWorkers, float64(load.Workers), backend)
		report(fleetSlots, float64(load.Slots), backend)
	}
	for _, stream := range survey.Streams {
		report(streamMessages, float64(stream.Messages), stream.Name)
		report(streamBytes, float64(stream.Bytes), stream.Name)
		report(streamBehind, float64(stream.Behind), stream.Name)
		metrics <- prometheus.MustNewConstMetric(streamWrites, prometheus.CounterValue, float64(stream.Writes), stream.Name)
	}
}

// Handler serves the process's metrics, with those of the Go runtime and of the process itself.
func Handler() http.Handler {
	return promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{MaxRequestsInFlight: 16})
}
