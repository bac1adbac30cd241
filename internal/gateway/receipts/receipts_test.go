package receipts_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/receipts"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	execution   = "exe_test"
	answerBytes = 1000
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) {
	if dir := os.Getenv("RECEIPTS_DIR"); dir != "" {
		answerForEver(dir, os.Getenv("RECEIPTS_GUEST"))
	}
	m.Run()
}

func answerForEver(dir, guest string) {
	file, conn := must(receipts.Open(dir, execution)), must(net.Dial("tcp", guest)).(*net.TCPConn)
	for seq := uint64(1); ; seq++ {
		receipt := must(file.Begin(ledger.Sighting{Family: "fam", Seq: seq, ActionID: fmt.Sprint("act_", seq)}, conn))
		must(0, receipt.Send(make([]byte, answerBytes)))
		receipt.Seen()
	}
}

func latest(file *receipts.File) (seq uint64) {
	for _, s := range must(file.Recover(func(receipts.Written) (bool, error) { return true, nil })) {
		seq = max(seq, s.Seq)
	}
	return seq
}

// The writer spends most of its time in the system call, so that is where most kills land.
func TestReceiptsOfAKilledProcessMatchWhatItsPeerGot(t *testing.T) {
	listener, random := must(net.Listen("tcp", "127.0.0.1:0")), rand.New(rand.NewPCG(1, 1))
	defer listener.Close()
	for range 20 {
		dir, writer := t.TempDir(), exec.Command(os.Args[0])
		writer.Env = []string{"RECEIPTS_DIR=" + dir, "RECEIPTS_GUEST=" + listener.Addr().String()}
		must(0, writer.Start())
		conn := must(listener.Accept())
		// Some runs go round the ring.
		got := must(io.CopyN(io.Discard, conn, (1+random.Int64N(3000))*answerBytes))
		must(0, writer.Process.Kill())
		got += must(io.Copy(io.Discard, conn))
		conn.Close()
		_ = writer.Wait() // it was killed
		file := must(receipts.Open(dir, execution))
		if noted := latest(file); noted != uint64(got/answerBytes) {
			t.Errorf("the peer got %d bytes, and the receipts show %d answers of %d", got, noted, answerBytes)
		}
		file.Close()
	}
}

func TestOnlyAnswersThatWereTakenAreRecovered(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	conn := must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	defer conn.Close()
	send := func(r *receipts.Receipt) { must(0, r.Send([]byte("answer"))) }
	for _, c := range []struct {
		name        string
		do          func(*receipts.File, *receipts.Receipt)
		reset, want bool
	}{
		{"never written", func(*receipts.File, *receipts.Receipt) {}, false, false},
		{"written", func(_ *receipts.File, r *receipts.Receipt) { send(r) }, false, true},
		{"written, and reset by the guest", func(_ *receipts.File, r *receipts.Receipt) { send(r) }, true, false},
		{"written, and cut by a stop", func(f *receipts.File, r *receipts.Receipt) { send(r); f.Close() }, false, false},
		{"seen, whatever came later", func(f *receipts.File, r *receipts.Receipt) { send(r); r.Seen(); f.Close() }, true, true},
		{"seen, and then cancelled", func(_ *receipts.File, r *receipts.Receipt) { send(r); r.Seen(); r.Lost() }, false, false},
		{"lost first", func(_ *receipts.File, r *receipts.Receipt) { r.Lost(); send(r); r.Seen() }, false, false},
	} {
		dir, answer := t.TempDir(), ledger.Sighting{Family: "fam_a", Seq: 7, ActionID: "act_a", Complete: true}
		file := must(receipts.Open(dir, execution))
		c.do(file, must(file.Begin(answer, conn)))
		file.Abandon()
		file = must(receipts.Open(dir, execution))
		// A recovery that is cut short decides nothing.
		_, _ = file.Recover(func(receipts.Written) (bool, error) { return false, os.ErrDeadlineExceeded })
		file.Close()
		file = must(receipts.Open(dir, execution))
		got := must(file.Recover(func(receipts.Written) (bool, error) { return !c.reset, nil }))
		file.Close()
		if slices.Contains(got, answer) != c.want || len(got) > 1 {
			t.Errorf("%s: recovered %v", c.name, got)
		}
		must(receipts.Open(dir, "exe_next")).Close()
		if left := must(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("%s: the next execution left %v", c.name, left)
		}
	}
}
