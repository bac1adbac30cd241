package delivery

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestAnAnswerThatLeftLateIsNotHadAtOnce(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(err)
	defer l.Close()
	guest, err := net.Dial("tcp", l.Addr().String())
	check(err)
	defer guest.Close()
	conn, err := l.AcceptTCP()
	check(err)
	defer conn.Close()

	u, left := Uptake{Conn: conn}, time.Now()
	_, err = io.WriteString(conn, "ok")
	check(err)
	u.Wrote()
	u.since = u.since.Add(-time.Hour) // as if the guest had had no room for it until now
	for peerOf(conn).behind {
		time.Sleep(pollPeriod)
	}
	if u.Complete() && time.Since(left) < seenAfter/2 {
		t.Error("the guest counts as having had an answer that has only just left")
	}
}
