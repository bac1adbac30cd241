// Package guestdns answers guests' DNS queries without asking anyone.
//
// Every name has an address in 100.64.0.0/10 that follows from the name alone,
// so an answer cached in a snapshot is right on any host. A name that the policy
// denies resolves too: a refusal in HTTP says more than a failed look-up. No
// query leaves the host, so none can carry data out.
package guestdns

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const ttlSeconds = 60

// Range holds every address that Address returns.
var Range = netip.MustParsePrefix("100.64.0.0/10")

// Address returns the address of a canonical name. Snapshots hold its results,
// so they must never change. Two names may share one.
func Address(name string) netip.Addr {
	if name == api.GuestAPIHost {
		return netip.MustParseAddr(api.GuestAPIAddress)
	}
	sum := sha256.Sum256([]byte(name))
	// The first 256 addresses are kept for Cairn's own names.
	n := 256 + binary.BigEndian.Uint32(sum[:])%(1<<22-256)
	return netip.AddrFrom4([4]byte{100, 64 | byte(n>>16), byte(n >> 8), byte(n)})
}

// Server answers one guest.
type Server struct {
	// Resolved is told each name before its address is given out.
	Resolved func(name string)
	// Wait returns once another query may be answered, or fails if none ever will be.
	Wait func() error
}

// ServePackets answers over UDP until conn is closed.
func (s Server) ServePackets(conn net.PacketConn) {
	for buf := make([]byte, dns.DefaultMsgSize); ; {
		n, from, err := conn.ReadFrom(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		reply := s.answer(buf[:n])
		if reply != nil {
			_, _ = conn.WriteTo(reply, from) // the guest will ask again
		}
	}
}

// ServeStream answers over TCP until the guest leaves or falls silent.
func (s Server) ServeStream(conn net.Conn) {
	framed := &dns.Conn{Conn: conn}
	for buf := make([]byte, dns.DefaultMsgSize); conn.SetDeadline(time.Now().Add(10*time.Second)) == nil; {
		n, err := framed.Read(buf)
		if err != nil {
			return
		}
		reply := s.answer(buf[:n])
		_, err = framed.Write(reply)
		if reply == nil || err != nil {
			return
		}
	}
}

func (s Server) answer(packet []byte) []byte {
	var query, reply dns.Msg
	if s.Wait() != nil || query.Unpack(packet) != nil || query.Response || len(query.Question) != 1 {
		return nil
	}
	reply.SetReply(&query)
	reply.Authoritative, reply.RecursionAvailable, reply.Compress = true, true, true
	q := query.Question[0]
	switch name := api.CanonicalHost(q.Name); {
	case q.Qtype == dns.TypePTR:
		reply.Rcode = dns.RcodeNameError
	case q.Qtype == dns.TypeA && q.Qclass == dns.ClassINET:
		address := Address(name)
		if name == "localhost" {
			address = netip.MustParseAddr("127.0.0.1")
		}
		s.Resolved(name)
		header := dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: ttlSeconds}
		reply.Answer = []dns.RR{&dns.A{Hdr: header, A: address.AsSlice()}}
	}
	packed, _ := reply.Pack() // a name that will not pack gets no answer
	return packed
}

// NameUnknown reports whether host is an address that stands for some name. A rule
// for "*" must not take it literally, though one for that very address may.
func NameUnknown(host, ruleHost string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && Range.Contains(address) && ruleHost != host
}
