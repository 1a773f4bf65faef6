// Package s3 reads the buckets that are mounted, from MinIO or any other S3 service.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/berth/berth/internal/mount"
)

// Config says where mounts come from. It is the operator's, and no request can change any of it.
type Config struct {
	Endpoint, Region string
	// Without keys, requests are anonymous. Credentials are never looked for elsewhere.
	AccessKey, SecretKey, SessionToken string
	// Timeout bounds one request with its retries. The default is ten seconds.
	Timeout time.Duration
}

// FromEnvironment returns the service that the BERTH_MOUNT_* variables name, or nil if they name none.
// AWS's own variables play no part, since those open the fleet's chunks.
func FromEnvironment() (mount.Buckets, error) {
	get := func(name string) string { return os.Getenv("BERTH_MOUNT_" + name) }
	if get("ENDPOINT") == "" {
		return nil, nil
	}
	return New(Config{
		Endpoint: get("ENDPOINT"), Region: get("REGION"),
		AccessKey: get("ACCESS_KEY_ID"), SecretKey: get("SECRET_ACCESS_KEY"), SessionToken: get("SESSION_TOKEN"),
	})
}

type buckets struct {
	client  *minio.Client
	timeout time.Duration
}

// New returns a service. It connects to nothing yet.
func New(config Config) (mount.Buckets, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || endpoint.Host == "" || !slices.Contains([]string{"http://" + endpoint.Host, "https://" + endpoint.Host}, strings.TrimSuffix(config.Endpoint, "/")) {
		return nil, errors.New("BERTH_MOUNT_ENDPOINT must be a URL such as https://s3.example.com:9000")
	} else if (config.AccessKey == "") != (config.SecretKey == "") {
		return nil, errors.New("set both BERTH_MOUNT_ACCESS_KEY_ID and BERTH_MOUNT_SECRET_ACCESS_KEY, or neither")
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(config.AccessKey, config.SecretKey, config.SessionToken),
		Secure: endpoint.Scheme == "https", Region: cmp.Or(config.Region, "us-east-1"), MaxRetries: 4,
	})
	if err != nil {
		return nil, fmt.Errorf("BERTH_MOUNT_ENDPOINT: %w", err)
	}
	return &buckets{client, cmp.Or(config.Timeout, 10*time.Second)}, nil
}

func (b *buckets) stalled() error { return fmt.Errorf("S3 gave no answer within %v", b.timeout) }

// explain words an error without the endpoint's address, and so that no errno of the worker's passes for a path's.
func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if refusal := minio.ToErrorResponse(err); refusal.Code != "" {
		if err = mount.ErrRefused; refusal.StatusCode >= http.StatusInternalServerError {
			err = errors.New("S3 failed")
		}
		return fmt.Errorf("%w: %.300s (%.80s)", err, strings.TrimSuffix(refusal.Message, "."), refusal.Code)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return errors.New("S3 cannot be reached: " + err.Error())
}

func (b *buckets) List(ctx context.Context, bucket, prefix string, pageSize int) iter.Seq2[mount.Object, error] {
	return func(yield func(mount.Object, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		patience := time.AfterFunc(b.timeout, func() { cancel(b.stalled()) })
		defer patience.Stop()
		var err error
		for item := range b.client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, MaxKeys: pageSize}) {
			if err = item.Err; err != nil {
				break
			} else if !yield(mount.Object{Key: item.Key, ETag: item.ETag, Size: item.Size, ModTime: item.LastModified.UnixNano()}, nil) {
				return
			}
			patience.Reset(b.timeout)
		}
		if err != nil || ctx.Err() != nil { // minio-go ends a cancelled listing as if it were complete.
			yield(mount.Object{}, explain(ctx, err))
		}
	}
}

func (b *buckets) Read(ctx context.Context, bucket, key, etag string, data []byte, offset int64) error {
	ctx, cancel := context.WithTimeoutCause(ctx, b.timeout, b.stalled())
	defer cancel()
	var options minio.GetObjectOptions
	if err := errors.Join(options.SetMatchETag(etag), options.SetRange(offset, offset+int64(len(data))-1)); err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		body, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, bucket, key, options)
		switch minio.ToErrorResponse(err).StatusCode {
		case http.StatusPreconditionFailed, http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable:
			return mount.ErrChanged
		}
		if err != nil {
			return explain(ctx, err)
		}
		_, err = io.ReadFull(body, data)
		_ = body.Close()
		switch {
		case info.ETag != etag: // Not every service heeds If-Match.
			return mount.ErrChanged
		case info.Size != int64(len(data)):
			return errors.New("S3 answered with another range than was asked for")
		case err == nil:
			return nil
		case tries == 3: // minio-go does not retry a body that is cut short.
			return explain(ctx, err)
		}
	}
}
