package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/chunks/s3"
)

// storage says where a fleet's chunks are. Credentials come only from AWS's variables, since flags show in ps.
type storage struct {
	endpoint, bucket, dir string
	diskCacheMB           int64
}

func (s *storage) flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.endpoint, "s3-endpoint", "", "`URL` of MinIO or S3 (default: AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL)")
	flags.StringVar(&s.bucket, "s3-bucket", "berth", "`bucket`, or bucket/prefix, for chunks")
	flags.StringVar(&s.dir, "chunk-dir", "", "`folder` for chunks instead of S3, which every process of the fleet must share")
	flags.Int64Var(&s.diskCacheMB, "disk-cache-mb", 4096, "how much of S3's data is cached on disk, in MiB")
}

func (s *storage) check() error {
	s.endpoint = cmp.Or(s.endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if s.dir != "" {
		return nil
	} else if s.endpoint == "" {
		return errors.New("no chunk store is set: give --s3-endpoint (or AWS_ENDPOINT_URL), or --chunk-dir")
	} else if os.Getenv("AWS_ACCESS_KEY_ID") == "" || os.Getenv("AWS_SECRET_ACCESS_KEY") == "" {
		return errors.New("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for S3")
	}
	return nil
}

func (s *storage) open(ctx context.Context, stateDir string) (chunks.Store, error) {
	if s.dir != "" {
		shared, err := chunks.NewDiskStore(s.dir)
		return telemetry.Metered(shared), err
	}
	bucket, prefix, _ := strings.Cut(s.bucket, "/")
	remote, err := s3.Open(ctx, s3.Config{
		Endpoint: s.endpoint, Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), Bucket: bucket, Prefix: prefix,
		AccessKey: os.Getenv("AWS_ACCESS_KEY_ID"), SecretKey: os.Getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: os.Getenv("AWS_SESSION_TOKEN"),
	})
	if err != nil {
		return nil, err
	}
	return chunks.NewCachedStore(telemetry.Metered(remote), filepath.Join(stateDir, "cache"), s.diskCacheMB<<20)
}
