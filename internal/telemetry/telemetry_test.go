package telemetry

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/berth/berth/pkg/api"
)

func scrape() string {
	recorder := httptest.NewRecorder()
	Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return recorder.Body.String()
}

func TestTheLogsLevelAndFormat(t *testing.T) {
	logged.Reset()
	var out strings.Builder
	log := (&Settings{"ERROR", "json"}).logger(&out).With("worker", "w1")
	log.Info("unseen")
	log.Warn("counted")
	log.Error("two\nlines")
	var line struct{ Msg, Worker string }
	if err := json.Unmarshal([]byte(out.String()), &line); err != nil || line.Msg != "two\nlines" || line.Worker != "w1" {
		t.Errorf("logged %q", &out)
	}
	if !strings.Contains(scrape(), `berth_log_messages_total{level="warn"} 1`) {
		t.Error("a warning below the level was not counted")
	}
	if err := (&Settings{"loud", "xml"}).Check(); err == nil || !strings.Contains(err.Error(), `"loud"`) || !strings.Contains(err.Error(), `"xml"`) {
		t.Errorf("got %v", err)
	}
}

func TestLabelsStayWithinTheirValues(t *testing.T) {
	JobEnded(&api.Result{Backend: "invented", Status: "invented", Usage: api.Usage{SyncedInBytes: 1, SyncedOutBytes: -1}})
	Escalated("invented")
	if strings.Contains(scrape(), "invented") {
		t.Error("a label took a value from outside")
	}
}

func TestAQueueThatCannotBeReadIsNotReportedAsEmpty(t *testing.T) {
	var fault error
	defer SurveyBy(func(context.Context) (Survey, error) {
		return Survey{Backends: map[string]Load{"vm": {Waiting: 7}}}, fault
	})()
	if got := scrape(); !strings.Contains(got, `berth_queue_jobs{backend="vm",state="waiting"} 7`) || !strings.Contains(got, `berth_fleet_workers{backend="isolate"} 0`) {
		t.Errorf("got %s", got)
	}
	if fault = errors.New("away"); strings.Contains(scrape(), "berth_queue_jobs") || !strings.Contains(scrape(), "go_goroutines") {
		t.Errorf("got %s", scrape())
	}
}
