package server

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/diff"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

type diffRequest struct {
	A    string `query:"a" required:"true" doc:"A session or a checkpoint. Put session: or checkpoint: before a name that both have"`
	B    string `query:"b" required:"true" doc:"Another of the same lineage"`
	Path string `query:"path" doc:"Only the files at or under this. A relative one starts from the image's working directory"`
}

func (s *server) diffRoutes() {
	// The route names no session, so a token for a single one is refused.
	route(s, "GET /v1/diff", access.UseSession, "compare-sessions-or-checkpoints", "Compare two sessions or checkpoints", s.diff)
	s.peerScanRoute()
}

func (s *server) diff(ctx context.Context, who caller, in *diffRequest) (result api.Diff, _ error) {
	if len(in.Path) > api.MaxPathBytes || strings.ContainsRune(in.Path, 0) {
		return result, api.Errorf(api.CodeInvalid, "path: a path has at most %d bytes, with no NUL", api.MaxPathBytes)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, api.DiffTimeout, api.Errorf(api.CodeTooLarge, "the comparison did not end within %s: narrow it to a path", api.DiffTimeout))
	defer cancel()
	a, err := diff.Find(ctx, s.Catalog, who.Project, in.A)
	if err != nil {
		return result, err
	}
	b, err := diff.Find(ctx, s.Catalog, who.Project, in.B)
	if err != nil {
		return result, err
	}
	sharedUntil, err := diff.SharedUntil(ctx, s.Catalog, who.Project, a, b)
	if err != nil {
		return result, err
	}
	result.A, result.B = a.DiffSide, b.DiffSide
	result.Proposals, result.ProposalsOmitted, err = s.diffProposals(ctx, who.Project, a, b)
	if err != nil {
		return result, err
	}

	root := cmp.Or(in.Path, "/")
	if !path.IsAbs(root) {
		root = path.Join("/", a.Snapshot.Workload.Dir, root)
	}
	treeA, closeA, err := s.openTree(ctx, who, a)
	if err != nil {
		return result, err
	}
	defer closeA()
	treeB, closeB, err := s.openTree(ctx, who, b)
	if err != nil {
		return result, err
	}
	defer closeB()
	result.Files, result.FilesTruncated, err = diff.Files(ctx, treeA, treeB, path.Clean(root), sharedUntil)
	return result, err
}

func (s *server) diffProposals(ctx context.Context, project string, a, b diff.Side) (_ []api.ProposalDiff, omitted bool, _ error) {
	var outboxes [2][]api.Proposal
	for i, side := range []diff.Side{a, b} {
		given := api.ProposalFilter{Checkpoint: side.ID}
		if side.Session != nil {
			given = api.ProposalFilter{Session: side.ID}
		}
		filter, err := s.proposalFilter(ctx, project, given)
		if err != nil {
			return nil, false, err
		}
		outbox, whole, err := diff.Outbox(func(cursor string) (api.Page[api.Proposal], error) {
			return s.Ledger.Proposals(ctx, project, filter, cursor)
		})
		if err != nil || !whole {
			return []api.ProposalDiff{}, true, err
		}
		outboxes[i] = outbox
	}
	return diff.Proposals(outboxes[0], outboxes[1]), false, nil
}

// openTree asks a running session itself, on whichever host. Any other side gets a VM here, until done.
func (s *server) openTree(ctx context.Context, who caller, side diff.Side) (_ diff.Tree, done func(), _ error) {
	tree, template := diff.Tree{Name: side.String()}, side.TemplateID
	if t, err := s.Catalog.FindTemplate(ctx, who.Project, template); err == nil {
		template = t.Name
	}
	if session := side.Session; session != nil && session.State == api.SessionRunning {
		hostID, err := s.Sessions.Locate(ctx, who.Project, session.ID, false)
		tree.Scan = func(ctx context.Context, call guest.ScanCall) (guest.Scan, error) {
			ask := runningScan{SessionID: session.ID, ExecutionID: session.ExecutionID, Template: template, Call: call}
			if hostID == s.Info.HostID {
				return s.scanHere(ctx, ask)
			}
			return s.scanOn(ctx, hostID, who, ask)
		}
		return tree, func() {}, err
	}
	if side.UnstoredID != "" {
		c, err := s.Sessions.Checkpoints.Stored(ctx, who.Project, side.UnstoredID)
		if err != nil {
			return tree, nil, fmt.Errorf("%s cannot be read: %w", side, err)
		}
		side.Snapshot = c.Snapshot
	}
	vm, err := s.Executions.StartFrozen(ctx, side.Snapshot)
	if err != nil {
		return tree, nil, fmt.Errorf("%s needs a VM on this host to be read: %w", side, err)
	}
	tree.Scan = func(ctx context.Context, call guest.ScanCall) (scan guest.Scan, _ error) {
		err := vm.WithAgent(ctx, scanInto(&scan, call, template))
		return scan, err
	}
	return tree, vm.Close, nil
}

func scanInto(scan *guest.Scan, call guest.ScanCall, template string) func(context.Context, *guest.Client) error {
	return func(ctx context.Context, agent *guest.Client) (err error) {
		*scan, err = agent.Scan(ctx, call, template)
		return err
	}
}
