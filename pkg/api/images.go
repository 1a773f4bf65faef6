package api

import "time"

// The subjects of images and machines.
const (
	SubjectImagePut     = "berth.v1.image.put"     // PutImageRequest → Commit
	SubjectImageList    = "berth.v1.image.list"    // {} → Images
	SubjectImageDelete  = "berth.v1.image.delete"  // ImageRequest → {}
	SubjectMachineReset = "berth.v1.machine.reset" // WorkspaceRequest → {}
)

// The names of images that mean something.
const (
	// ImageDefault, if it exists, is that of a job that names none.
	ImageDefault = "default"
	// ImageKernel holds the operator's guest kernel, and runs no job.
	ImageKernel = "kernel"
	// ImageHost stands for no image: a container then has the software of its worker's host.
	ImageHost = "host"
)

// ImageSettings are what an image has besides its files.
type ImageSettings struct {
	// Env holds variables as K=V, which a job starts with on every backend.
	Env []string `json:"env,omitempty"`
	// NoIsolate sends the image's shell jobs to Linux, since its tools are not those that the isolate imitates.
	NoIsolate bool `json:"no_isolate,omitempty"`
	// Shared offers one of the operator's images to every tenant.
	Shared bool `json:"shared,omitempty"`
	// Source says, for people, where the image came from.
	Source string `json:"source,omitempty"`
}

// An Image is the root filesystem of Linux machines.
type Image struct {
	Name string `json:"name"`
	ImageSettings
	// Revision goes up whenever the files are replaced by others.
	Revision uint64    `json:"revision"`
	Updated  time.Time `json:"updated"`
	Entries  int64     `json:"entries"`
	Bytes    int64     `json:"bytes"`
}

// Images lists a tenant's images, and those shared with it, in order of name.
type Images struct {
	Images []Image `json:"images"`
}

// An ImageRequest names an image.
type ImageRequest struct {
	Name string `json:"name"`
}

// A PutImageRequest makes or replaces an image. Its operations are DoLayer, DoPut and DoData, and
// with More they go on as those of any ChangeRequest do.
type PutImageRequest struct {
	Name     string        `json:"name"`
	Settings ImageSettings `json:"settings"`
	Ops      []Op          `json:"ops"`
	More     bool          `json:"more,omitempty"`
}
