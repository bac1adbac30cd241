package server

import (
	"context"
	"net/http"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const filesPath = "/v1/sessions/{ref}/files"

// GuestPath names a path in a session.
type GuestPath struct {
	Object
	Path string `query:"path" doc:"A relative one starts from the image's working directory, and ~/ from the user's home"`
	User string `query:"user" doc:"Whose permissions apply. The default is the image's user"`
}

func (p GuestPath) file() api.FileRef { return api.FileRef{Path: p.Path, User: p.User} }

// askFiles returns what call gets from a session's files. It wakes no session for a request that is invalid.
func askFiles[T any](ctx context.Context, s *server, ref string, invalid error, call func(context.Context, guest.Files) (T, error)) (result T, _ error) {
	if invalid != nil {
		return result, invalid
	}
	err := s.Sessions.Use(ctx, callerOf(ctx).Project, ref, func(g execution.Guest) error {
		return g.WithFiles(ctx, func(ctx context.Context, files guest.Files) (err error) {
			result, err = call(ctx, files)
			return err
		})
	})
	return result, err
}

func (s *server) entryRoutes() {
	route(s, "GET "+filesPath+"/entry", access.UseSession, "describe-a-file", "Describe a file", func(ctx context.Context, _ caller, in *GuestPath) (api.FileEntry, error) {
		return askFiles(ctx, s, in.Ref, in.file().Validate(), func(ctx context.Context, files guest.Files) (api.FileEntry, error) {
			return files.Stat(ctx, in.file())
		})
	})

	type fileRemoval struct {
		GuestPath
		Recursive bool `query:"recursive" doc:"Also remove what a directory holds"`
	}
	route(s, "DELETE "+filesPath+"/entry", access.UseSession, "remove-a-file", "Remove a file or a directory", func(ctx context.Context, _ caller, in *fileRemoval) (none, error) {
		return askFiles(ctx, s, in.Ref, in.file().Validate(), func(ctx context.Context, files guest.Files) (none, error) {
			return none{}, files.Remove(ctx, in.file(), in.Recursive)
		})
	})

	type fileList struct {
		GuestPath
		Depth  int    `query:"depth" minimum:"1" default:"1" doc:"How many levels to list"`
		Cursor string `query:"cursor" pattern:"^[0-9]{0,9}$" doc:"The next_cursor of the previous page"`
	}
	route(s, "GET "+filesPath+"/entries", access.UseSession, "list-a-directory", "List a directory", func(ctx context.Context, _ caller, in *fileList) (api.Page[api.FileEntry], error) {
		offset, _ := strconv.ParseInt(in.Cursor, 10, 64) // it is digits, or empty
		return askFiles(ctx, s, in.Ref, in.file().Validate(), func(ctx context.Context, files guest.Files) (api.Page[api.FileEntry], error) {
			return files.List(ctx, in.file(), in.Depth, offset)
		})
	})

	routeWithStatus(s, "POST "+filesPath+"/directories", access.UseSession, "make-a-directory", "Make a directory", http.StatusCreated,
		func(ctx context.Context, _ caller, in *refWithBody[api.DirectoryCreate]) (api.FileEntry, error) {
			return askFiles(ctx, s, in.Ref, in.Body.Validate(), func(ctx context.Context, files guest.Files) (api.FileEntry, error) {
				return files.MakeDirectory(ctx, in.Body)
			})
		})
	route(s, "POST "+filesPath+"/move", access.UseSession, "move-a-file", "Move a file or a directory", func(ctx context.Context, _ caller, in *refWithBody[api.FileMove]) (api.FileEntry, error) {
		return askFiles(ctx, s, in.Ref, in.Body.Validate(), func(ctx context.Context, files guest.Files) (api.FileEntry, error) {
			return files.Move(ctx, in.Body)
		})
	})
}
