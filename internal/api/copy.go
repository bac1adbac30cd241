package api

// Headers of the routes that reach into a guest.
const (
	// HeaderCopyBytes comes with an archive, and says how much its files hold.
	HeaderCopyBytes = "Cairn-Copy-Bytes"
	// HeaderGuestAuthorization reaches a guest's server as its Authorization.
	HeaderGuestAuthorization = "Cairn-Guest-Authorization"
	// HeaderGuestLocation holds a guest's redirect to some other server.
	HeaderGuestLocation = "Cairn-Guest-Location"
)

// CopyTarget says where in a guest an archive goes.
type CopyTarget struct {
	// Path, if it is relative, starts from the image's working directory.
	Path string
	// Name is the archive's one top entry, to be copied as cp -R would. Without
	// it, every entry goes into the directory Path.
	Name string
	// User owns the copy. The default is the image's user.
	User string
}

// Copy is what a copy has made.
type Copy struct {
	// Path is where the top of the copy is.
	Path string `json:"path"`
	// Files counts regular files and symbolic links.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Skipped counts the sockets, pipes and devices that were left out.
	Skipped int `json:"skipped,omitempty"`
}
