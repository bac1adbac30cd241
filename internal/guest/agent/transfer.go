package agent

import (
	"bufio"
	"net/http"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/archive"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func packArchive(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Query().Get("path")
	size, err := archive.Size(path)
	if err != nil {
		refuse(w, api.Errorf(api.CodeInvalid, "in the guest: %v", err))
		return
	}
	w.Header().Set(guest.HeaderCopyBytes, strconv.FormatInt(size, 10))
	// Each write is a chunk and a packet, and small files would make many.
	buffered := bufio.NewWriterSize(w, readSize)
	err = archive.Pack(buffered, path, nil)
	if buffered.Flush() != nil || err != nil {
		_ = http.NewResponseController(w).Flush() // the archive ends with the cause
		panic(http.ErrAbortHandler)
	}
}

func unpackArchive(r *http.Request) (any, error) {
	query := r.URL.Query()
	user, err := findAccount(query.Get("user"))
	if err != nil {
		return nil, err
	}
	target := archive.Target{Path: query.Get("path"), Name: query.Get("name"), Owner: &archive.Owner{UID: int(user.Uid), GID: int(user.Gid)}}
	copied, err := archive.Unpack(r.Body, target, nil)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "in the guest: %v", err)
	}
	return guest.Copy(copied), nil
}
