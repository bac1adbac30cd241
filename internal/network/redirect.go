package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// redirect sends all of the guest's TCP to the gateway's port, and its DNS
// queries to the gateway whichever resolver they name.
func redirect() error {
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "cairn"})
	chain := conn.AddChain(&nftables.Chain{
		Name: "guest", Table: table, Type: nftables.ChainTypeNAT,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityNATDest,
	})
	port := func(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }
	protocol := &expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
		protocol, &expr.Cmp{Register: 1, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Immediate{Register: 1, Data: port(gatewayPort)},
		&expr.Redir{RegisterProtoMin: 1},
	}})
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
		protocol, &expr.Cmp{Register: 1, Data: []byte{unix.IPPROTO_UDP}},
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Cmp{Register: 1, Data: port(dnsPort)},
		&expr.Redir{},
	}})
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("add the nftables redirect (the kernel needs nf_tables, nft_chain_nat and nft_redir): %w", err)
	}
	return nil
}

// Destination returns the address that the guest dialled, for a connection
// accepted from Listen.
func Destination(conn net.Conn) (netip.AddrPort, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return netip.AddrPort{}, fmt.Errorf("%T is not a TCP connection", conn)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	// The option yields a sockaddr_in, and this is the getter with room for one.
	var option *unix.IPv6Mreq
	var optionErr error
	err = raw.Control(func(fd uintptr) {
		option, optionErr = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST)
	})
	if err := errors.Join(err, optionErr); err != nil {
		return netip.AddrPort{}, fmt.Errorf("read the original destination: %w", err)
	}
	sockaddr := option.Multiaddr
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(sockaddr[4:8])), binary.BigEndian.Uint16(sockaddr[2:4])), nil
}
