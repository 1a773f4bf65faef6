// Package s3 is a chunks.Store on MinIO or any other S3 service. It is apart from package chunks
// so that programs which do not need an S3 client do not link one.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/berth/berth/pkg/chunks"
)

// Config says where a store is. Credentials are never looked for elsewhere, such as at a cloud's metadata address.
type Config struct {
	// Endpoint is a URL such as http://127.0.0.1:9000.
	Endpoint string
	// Region defaults to us-east-1.
	Region string
	// Bucket is created if it is missing. Prefix, if set, is a folder in it.
	Bucket, Prefix string

	AccessKey, SecretKey, SessionToken string

	// Timeout bounds one operation with its retries. The default is 30 seconds.
	Timeout time.Duration
}

type store struct {
	client         *minio.Client
	bucket, prefix string
	timeout        time.Duration
}

// ErrMisconfigured says that Open will fail again until its Config, or the service's, is changed.
var ErrMisconfigured = errors.New("the S3 settings are wrong")

// These say that the keys or the region are refused. A service that is starting or busy answers otherwise.
var refusals = []int{http.StatusMovedPermanently, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}

// Open connects to a store.
func Open(ctx context.Context, config Config) (chunks.Store, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fmt.Errorf("%w: the endpoint must be a URL such as https://s3.example.com:9000", ErrMisconfigured)
	} else if err := s3utils.CheckValidBucketName(config.Bucket); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMisconfigured, err)
	}
	region := cmp.Or(config.Region, "us-east-1")
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(config.AccessKey, config.SecretKey, config.SessionToken),
		Secure: endpoint.Scheme == "https", Region: region,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMisconfigured, err)
	}
	s := &store{client: client, bucket: config.Bucket, timeout: cmp.Or(config.Timeout, 30*time.Second)}
	if prefix := strings.Trim(config.Prefix, "/"); prefix != "" {
		s.prefix = prefix + "/"
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	exists, err := client.BucketExists(ctx, s.bucket)
	if err == nil && !exists {
		if err = client.MakeBucket(ctx, s.bucket, minio.MakeBucketOptions{Region: region}); code(err) == "BucketAlreadyOwnedByYou" {
			err = nil
		}
	}
	if slices.Contains(refusals, minio.ToErrorResponse(err).StatusCode) {
		err = fmt.Errorf("%w: check the keys and the region: %w", ErrMisconfigured, err)
	}
	if err != nil {
		return nil, s.explain("open", "", err)
	}
	return s, nil
}

func code(err error) string { return minio.ToErrorResponse(err).Code }

func (s *store) explain(action, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case code(err) == "NoSuchKey":
		err = fs.ErrNotExist
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer within %v: %w", s.timeout, err)
	}
	return fmt.Errorf("%s s3://%s/%s%s: %w", action, s.bucket, s.prefix, name, err)
}

// do runs one operation on one object.
func (s *store) do(ctx context.Context, action, name string, operation func(ctx context.Context, key string) error) error {
	if !fs.ValidPath(name) || name == "." {
		return fmt.Errorf("object name %q: %w", name, fs.ErrInvalid)
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.explain(action, name, operation(ctx, s.prefix+name))
}

func (s *store) Put(ctx context.Context, name string, data []byte) error {
	return s.do(ctx, "put", name, func(ctx context.Context, key string) error {
		// The MD5 has the service refuse what was damaged on the way, at less cost than signing each block.
		options := minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true}
		_, err := s.client.PutObject(ctx, s.bucket, key, bytes.NewReader(data), int64(len(data)), options)
		return err
	})
}

func (s *store) Get(ctx context.Context, name string, offset int64, length int) (data []byte, err error) {
	err = s.do(ctx, "get", name, untilAnswered(func(ctx context.Context, key string) error {
		var options minio.GetObjectOptions
		if err := options.SetRange(offset, offset+int64(max(length, 1))-1); err != nil {
			return err
		}
		body, info, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.bucket, key, options)
		if code(err) == "InvalidRange" {
			return nil
		} else if err != nil {
			return err
		}
		defer body.Close()
		data = make([]byte, max(0, min(int64(length), info.Size)))
		_, err = io.ReadFull(body, data)
		return err
	}))
	if err != nil {
		return nil, err
	}
	return data, nil
}

// untilAnswered repeats a read while the service is away, since a job fails with it. minio-go gives up
// in under five seconds, which is less than a restart takes, and does not repeat a body that was cut.
func untilAnswered(read func(ctx context.Context, key string) error) func(ctx context.Context, key string) error {
	return func(ctx context.Context, key string) error {
		for {
			err := read(ctx, key)
			if status := minio.ToErrorResponse(err).StatusCode; err == nil || (status != 0 && status < http.StatusInternalServerError) {
				return err
			}
			select {
			case <-ctx.Done():
				return err
			case <-time.After(200 * time.Millisecond):
			}
		}
	}
}

func (s *store) Delete(ctx context.Context, name string) error {
	return s.do(ctx, "delete", name, func(ctx context.Context, key string) error {
		return s.client.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{})
	})
}

func (s *store) List(ctx context.Context, folder string) iter.Seq2[chunks.Object, error] {
	return func(yield func(chunks.Object, error) bool) {
		// The timeout is on each wait for the service, not on the listing, which may be long.
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		stalled := time.AfterFunc(s.timeout, func() { cancel(context.DeadlineExceeded) })
		defer stalled.Stop()
		for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + folder + "/", Recursive: true}) {
			if stalled.Stop(); object.Err != nil {
				yield(chunks.Object{}, s.explain("list", folder, cmp.Or(context.Cause(ctx), object.Err)))
				return
			}
			if !yield(chunks.Object{Name: strings.TrimPrefix(object.Key, s.prefix), Size: object.Size}, nil) {
				return
			}
			stalled.Reset(s.timeout)
		}
		if err := context.Cause(ctx); err != nil { // minio-go ends a cancelled listing as if it were complete.
			yield(chunks.Object{}, s.explain("list", folder, err))
		}
	}
}
