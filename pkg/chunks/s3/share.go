package s3

import (
	"context"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
)

// Share stores an object, and returns a presigned URL that gives it, with the two headers, until a time.
func (s *store) Share(ctx context.Context, name string, content *io.SectionReader, mediaType, disposition string, expires time.Time) (string, error) {
	// One request leaves no parts behind if it fails.
	options := minio.PutObjectOptions{ContentType: mediaType, ContentDisposition: disposition, DisableMultipart: true, DisableContentSha256: true}
	if _, err := s.client.PutObject(ctx, s.bucket, s.prefix+name, content, content.Size(), options); err != nil {
		return "", s.explain("put", name, err)
	}
	// A signature counts whole seconds, from the one that has begun.
	link, err := s.client.PresignedGetObject(ctx, s.bucket, s.prefix+name, max(time.Second, expires.Sub(time.Now().Truncate(time.Second))), nil)
	if err != nil {
		return "", s.explain("sign", name, err)
	}
	return link.String(), nil
}
