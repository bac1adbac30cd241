package main

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"

	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/mailbox"
	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/service"
)

// quickstart takes the example from init to destroy, unless it is to be kept. A claim
// that does not hold goes in the report; an error is something that stopped the run.
func quickstart(ctx context.Context, o options, dir string, h *hostd, r *report) error {
	info, err := h.awaitReady(ctx)
	if err != nil {
		return err
	}
	r.note("hostd %s runs guests on %s %s.", info.Version, info.VMM, info.VMMVersion)
	if info.Emulated {
		r.note("They are emulated, which is slower and is not a security boundary.")
	}
	payments := httptest.NewServer(service.New())
	defer payments.Close()
	mail, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer mail.Close()
	box := mailbox.New()
	go func() { _ = box.SMTP.Serve(mail) }() // if it fails, so does the agent
	tf, err := newTerraform(o, dir, h.Endpoint(), payments.Listener.Addr().String(), mail.Addr().String())
	if err != nil {
		return err
	}

	if _, err := tf.run(ctx, nil, "init"); err != nil {
		return err
	}
	if err := tf.change(ctx, r, "apply"); err != nil {
		return err
	}
	r.step("What happened")
	seen, err := observe(ctx, h, tf, payments.URL)
	if err != nil {
		return err
	}
	seen.messages = box.Messages()
	seen.judge(r)
	r.step("How long it took")
	seen.printTimings(r)
	if err := tf.checkPlan(ctx, r); err != nil {
		return err
	}
	if o.keep {
		return nil
	}
	return destroy(ctx, h, tf, r, 1+len(seen.forks))
}

func destroy(ctx context.Context, h *hostd, tf *terraform, r *report, sessions int) error {
	vms := func() (footprint, error) { return survey(h.dataDir, h.jails(), h.jails()) }
	before, err := vms()
	if err != nil {
		return err
	}
	// Finding nothing afterwards means something only if the survey can see.
	if len(before.processes) < sessions || len(before.mounts) < sessions || len(before.namespaces) < sessions {
		return fmt.Errorf("%d VMs are running, but the survey of the host found %s", sessions, before)
	}
	if err := tf.change(ctx, r, "destroy"); err != nil {
		return err
	}
	after, err := awaitNothing(ctx, vms)
	if err == nil {
		r.claim(after.empty(), "Destroy left no VM behind", "%s; before it, %s", after, before.counts())
	}
	return err
}
