package network

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// resetMemory is how long the kernel remembers a reset.
const resetMemory = 365 * 24 * time.Hour

func resetSet() *nftables.Set {
	return &nftables.Set{
		Table: &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "cairn"}, Name: "resets",
		KeyType: nftables.TypeInetService, Dynamic: true, HasTimeout: true, Timeout: resetMemory, Size: 1 << 16,
	}
}

// WatchResets has the kernel note when each of the guest's ports last reset a
// connection to the gateway, whether or not a hostd is running. It can be repeated.
func (n *Namespace) WatchResets() error {
	const sourcePort, destinationPort, flags, resetFlag = 0, 2, 13, 0x04
	header := func(offset, length uint32) expr.Any {
		return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: length}
	}
	err := n.Enter(func() error {
		conn, set := new(nftables.Conn), resetSet()
		if err := conn.AddSet(set, nil); err != nil {
			return err
		}
		// After the redirect has done its rewriting, the ports are those that the gateway sees.
		chain := conn.AddChain(&nftables.Chain{
			Name: "resets", Table: set.Table, Type: nftables.ChainTypeFilter,
			Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityRef(*nftables.ChainPriorityNATSource + 1),
		})
		conn.FlushChain(chain)
		conn.AddRule(&nftables.Rule{Table: set.Table, Chain: chain, Exprs: []expr.Any{
			&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, &expr.Cmp{Register: 1, Data: []byte{unix.IPPROTO_TCP}},
			header(flags, 1), &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{resetFlag}, Xor: []byte{0}},
			&expr.Cmp{Register: 1, Data: []byte{resetFlag}},
			header(destinationPort, 2), &expr.Cmp{Register: 1, Data: binary.BigEndian.AppendUint16(nil, gatewayPort)},
			header(sourcePort, 2), &expr.Dynset{SrcRegKey: 1, SetName: set.Name, SetID: set.ID, Operation: unix.NFT_DYNSET_OP_UPDATE},
		}})
		return conn.Flush()
	})
	if err != nil {
		return fmt.Errorf("watch the guest's resets: %w", err)
	}
	return nil
}

// LastResets returns what has been noted since WatchResets was first called, by
// port. The times are good to a few milliseconds.
func (n *Namespace) LastResets() (map[uint16]time.Time, error) {
	var elements []nftables.SetElement
	err := n.Enter(func() (err error) {
		elements, err = new(nftables.Conn).GetSetElements(resetSet())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the guest's resets: %w", err)
	}
	resets, now := map[uint16]time.Time{}, time.Now()
	for _, element := range elements {
		resets[binary.BigEndian.Uint16(element.Key)] = now.Add(element.Expires - resetMemory)
	}
	return resets, nil
}
