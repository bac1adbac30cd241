package logship

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	// endWait is how long a reader waits for the last shipment of a host that is up, which races the next host's restore.
	endWait = 10 * time.Second
	// waitAgainAfter keeps a host that cannot ship from holding up every read.
	waitAgainAfter = 5 * time.Minute
	// readLimit keeps a store that is away from holding back the lines that this host has.
	readLimit = 10 * time.Second
)

// A piece is one stretch of one log.
type piece struct {
	catalog.Stretch
	hostID string
	// It was written between from and to, and is left from kept on.
	from, kept, to int64
	// cutAt is set if it may have had more lines, after that time.
	cutAt time.Time
	read  func(ctx context.Context, p []byte, position int64) error
}

// pieces returns a log's pieces from an epoch on, in order.
func (s *Shipper) pieces(ctx context.Context, sessionID string, log int, epoch int64, wait time.Duration) (all []piece, _ error) {
	shipments, err := s.othersShipments(ctx, sessionID, epoch, wait)
	if err != nil {
		return nil, err
	}
	add := func(shipment catalog.Shipment, read func(context.Context, []byte, int64) error) {
		for i, stretch := range shipment.Stretches {
			p := piece{Stretch: stretch, hostID: shipment.HostID, from: stretch.From[log], to: shipment.End[log], read: read}
			if i+1 < len(shipment.Stretches) {
				p.to = min(p.to, shipment.Stretches[i+1].From[log])
			}
			p.to = max(p.to, p.from) // a power cut may have taken the end of a file
			p.kept = min(max(p.from, shipment.Start[log]), p.to)
			if stretch.Cut {
				p.cutAt = stretch.Began
			} else if stretch.Open {
				p.cutAt = shipment.At
			}
			if stretch.LastEpoch >= epoch {
				all = append(all, p)
			}
		}
	}
	for _, shipment := range shipments {
		add(shipment, func(ctx context.Context, p []byte, position int64) error {
			// Lines that are lost are not worth a search of every pack.
			_, err := s.Store.Reader(store.WithoutSearch(ctx), shipment.Image).ReadAt(p, shipment.Offset[log]+position-shipment.Start[log])
			return err
		})
	}
	add(s.own(sessionID, log), func(_ context.Context, p []byte, position int64) error {
		return s.sources[log].ReadAt(sessionID, p, position)
	})
	slices.SortStableFunc(all, func(a, b piece) int { return cmp.Compare(a.Epoch, b.Epoch) })
	return all, nil
}

// own describes this host's files. It has no At, since they lack nothing of a stretch that is open.
func (s *Shipper) own(sessionID string, log int) catalog.Shipment {
	own := catalog.Shipment{HostID: s.HostID}
	// The extent comes first, or an execution that begins meanwhile would have its lines put down to the one before.
	own.Start[log], own.End[log] = s.sources[log].Extent(sessionID)
	s.mu.Lock()
	defer s.mu.Unlock()
	own.Stretches = slices.Clone(s.journalOf(sessionID).Stretches)
	if len(own.Stretches) == 0 && own.End[log] > 0 {
		own.Stretches = []catalog.Stretch{unjournaled}
	}
	return own
}

func (s *Shipper) othersShipments(ctx context.Context, sessionID string, epoch int64, wait time.Duration) ([]catalog.Shipment, error) {
	awaited := func(shipment catalog.Shipment) bool {
		last := shipment.Stretches[len(shipment.Stretches)-1]
		if at, ok := s.gaveUp.Load(shipment.HostID); ok && time.Since(at.(time.Time)) < waitAgainAfter {
			return false
		}
		return wait > 0 && last.Open && last.LastEpoch >= epoch && s.IsUp(ctx, shipment.HostID)
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(100 * time.Millisecond) {
		logs, _, err := s.Catalog.Logs(ctx, sessionID)
		others := slices.DeleteFunc(logs.Shipments, func(shipment catalog.Shipment) bool {
			return shipment.HostID == s.HostID || len(shipment.Stretches) == 0
		})
		late := slices.IndexFunc(others, awaited)
		if err != nil || late < 0 {
			return others, err
		}
		if !time.Now().Before(deadline) {
			s.gaveUp.Store(others[late].HostID, time.Now())
		}
	}
}

// bytes returns a piece from one position to another.
func (p piece) bytes(ctx context.Context, from, to int64) ([]byte, error) {
	if from >= to {
		return nil, nil
	}
	data := make([]byte, to-from)
	return data, p.read(ctx, data, from)
}
