package hostsetup

import (
	"fmt"
	"runtime"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netns"
)

// probeNetwork adds a redirect rule in a network namespace that nothing else
// uses, and that is gone when it returns.
func probeNetwork() error {
	ns, err := newNamespace()
	if err != nil {
		return fmt.Errorf("cannot make a network namespace (%w): give hostd CAP_SYS_ADMIN and CAP_NET_ADMIN, as a privileged container has", err)
	}
	defer ns.Close()
	conn, err := nftables.New(nftables.WithNetNSFd(int(ns)))
	if err == nil {
		table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "probe"})
		chain := conn.AddChain(&nftables.Chain{
			Table: table, Name: "probe", Type: nftables.ChainTypeNAT,
			Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityNATDest,
		})
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{&expr.Redir{}}})
		err = conn.Flush()
	}
	if err != nil {
		return fmt.Errorf("nftables cannot redirect connections (%w): run `modprobe -a nft_chain_nat nft_redir`", err)
	}
	return nil
}

// newNamespace makes a network namespace without staying in it.
func newNamespace() (ns netns.NsHandle, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Unless it gets back home, the thread stays locked and ends with the goroutine.
		runtime.LockOSThread()
		var home netns.NsHandle
		if home, err = netns.Get(); err != nil {
			return
		}
		defer home.Close()
		ns, err = netns.New()
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
	}()
	<-done
	return ns, err
}
