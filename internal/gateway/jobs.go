package gateway

import (
	"encoding/json"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/textcut"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// A result holds this much of each stream, as one from NATS does.
const resultOutputBytes = 256 << 10

// Started is the first event of a job's stream.
type Started struct {
	Job string `json:"job"`
}

// An Output is a piece of a job's output: Text if it is UTF-8, and otherwise Base64.
type Output struct {
	// Offset counts the bytes of both streams before it.
	Offset int64  `json:"offset"`
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty"`
}

func exec(x *exchange) error {
	request, err := x.message()
	if err != nil {
		return err
	} else if !strings.Contains(x.r.Header.Get("Accept"), mediaEvents) {
		return x.pass(api.SubjectExec, request)
	}
	request["stream"] = json.RawMessage("true")
	var first api.Result
	if err := x.client.Call(x.ctx, api.SubjectExec, request, &first); err != nil {
		return err
	} else if first.Status == api.StatusRunning {
		return x.streamJob(first.Job, 0)
	}
	return x.stream(func(s *stream) error {
		stdout, stderr := first.Output()
		first.SetOutput(nil, nil)
		err := s.send("job", "", Started{first.Job})
		if err == nil {
			err = sendOutput(s, client.Output{Data: stdout})
		}
		if err == nil {
			err = sendOutput(s, client.Output{Offset: int64(len(stdout)), Stderr: true, Data: stderr})
		}
		if err == nil {
			err = s.send("result", "", first)
		}
		return err
	})
}

type followRequest struct {
	Job    string `json:"job"`
	Offset uint64 `json:"offset,omitempty"`
}

func followJob(x *exchange, request followRequest) error {
	offset, err := x.resumeAt(request.Offset)
	if err == nil { // This gives a refusal its status.
		err = x.client.Call(x.ctx, api.SubjectJobRead, api.ReadJobRequest{Job: request.Job, Offset: int64(offset), NoWait: true}, &none{})
	}
	if err != nil {
		return err
	}
	return x.streamJob(request.Job, int64(offset))
}

func (x *exchange) streamJob(job string, offset int64) error {
	return x.stream(func(s *stream) error {
		if err := s.send("job", "", Started{job}); err != nil {
			return err
		}
		// held is the start of a character, which waits for the rest.
		var held client.Output
		for log, err := range x.client.Logs(x.ctx, job, client.LogsOptions{Offset: offset, Follow: true}) {
			if err != nil {
				return err
			}
			if log.Result == nil && log.Stderr == held.Stderr && log.Offset == held.Offset+int64(len(held.Data)) {
				log.Offset, log.Data = held.Offset, append(held.Data, log.Data...)
			} else if err := sendOutput(s, held); err != nil {
				return err
			}
			if log.Result != nil {
				return s.send("result", "", log.Result)
			}
			whole := textcut.WholeCharacters(log.Data)
			held = client.Output{Offset: log.Offset + int64(len(whole)), Stderr: log.Stderr, Data: log.Data[len(whole):]}
			log.Data = whole
			if err := sendOutput(s, log); err != nil {
				return err
			}
		}
		return nil
	})
}

func sendOutput(s *stream, log client.Output) error {
	name, output := "stdout", Output{Offset: log.Offset, Base64: log.Data}
	if len(log.Data) == 0 {
		return nil
	} else if utf8.Valid(log.Data) {
		output.Text, output.Base64 = string(log.Data), nil
	}
	if log.Stderr {
		name = "stderr"
	}
	return s.send(name, decimal(uint64(log.Offset)+uint64(len(log.Data))), output)
}

type getJobRequest struct {
	Job string `json:"job"`
	// Wait has the reply wait for the job's end.
	Wait bool `json:"wait,omitempty"`
}

func getJob(x *exchange, request getJobRequest) error {
	result := &api.Result{Job: request.Job, Status: api.StatusRunning, Changes: []api.Change{}}
	output, cut, next := map[bool][]byte{}, map[bool]bool{}, int64(0)
	for log, err := range x.client.Logs(x.ctx, request.Job, client.LogsOptions{Follow: request.Wait}) {
		if err != nil {
			return err
		} else if log.Result != nil {
			result = log.Result
		}
		if log.Offset > next { // The oldest output has been dropped.
			cut[false], cut[true] = true, true
		}
		next = log.Offset + int64(len(log.Data))
		room := resultOutputBytes - len(output[log.Stderr])
		output[log.Stderr] = append(output[log.Stderr], log.Data[:min(room, len(log.Data))]...)
		cut[log.Stderr] = cut[log.Stderr] || len(log.Data) > room
	}
	for stream := range output {
		if cut[stream] || result.Status == api.StatusRunning {
			output[stream] = textcut.WholeCharacters(output[stream])
		}
	}
	result.SetOutput(output[false], output[true])
	result.StdoutTruncated, result.StderrTruncated = result.StdoutTruncated || cut[false], result.StderrTruncated || cut[true]
	return x.reply(result)
}

type outputRequest struct {
	Job    string `json:"job"`
	Stderr bool   `json:"stderr,omitempty"`
}

func getOutput(x *exchange, request outputRequest) error {
	x.download(request.Job + ".log")
	for log, err := range x.client.Logs(x.ctx, request.Job, client.LogsOptions{}) {
		if err == nil && log.Stderr == request.Stderr {
			_, err = x.w.Write(log.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sendInput(x *exchange, request api.InputRequest) error {
	data, err := io.ReadAll(io.LimitReader(x.r.Body, api.MaxStdinBytes+1))
	if err != nil {
		return err
	} else if len(data) > api.MaxStdinBytes {
		return refuse(api.CodeTooLarge, "the input is over the limit of %d bytes a request: send it in parts", api.MaxStdinBytes)
	}
	written, err := x.client.SendInput(x.ctx, request, data)
	if err != nil {
		return err
	}
	return x.reply(written)
}
