package email_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/smtp"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
)

func treatedAs(treatment string) api.EgressRule {
	return api.EgressRule{Routes: []api.Route{{Path: "/", TreatAs: treatment}}}
}

func TestThePolicyDecidesWhatMayBeSent(t *testing.T) {
	unrecorded := func(rule api.EgressRule, verdict string) func(world) {
		return func(w world) {
			w.allow(rule)
			g := w.NewSession()
			c := w.connect(g)
			w.expect(c.send(letter("Please pay.")), "250")
			w.cutAfterDot()
			w.expect(c.send(letter("Please pay.")), "451 upstream_failed")
			w.delivered(2)
			w.equal("actions", len(w.Actions()), 0)
			w.equal("the log", w.verdicts(g), "250 "+verdict+", 451 upstream_failed")
		}
	}
	each(t, map[string]func(world){
		"with no ledger": unrecorded(api.EgressRule{Mode: api.ModeUnrecorded}, "unrecorded"),
		"as a read":      unrecorded(treatedAs(api.TreatAsRead), "read"),
		"by a route": func(w world) {
			w.allow(treatedAs(api.TreatAsDeny))
			w.expect(w.send(w.NewSession(), letter("Please pay.")), denied)
			w.untouched()
		},
		"by recipient": func(w world) {
			w.allow(api.EgressRule{Recipients: []string{"*@Example.org", "kim@example.net"}})
			g := w.NewSession()
			for _, address := range []string{"eve@example.net", "ann@mail.example.org", "eve%example.net@example.org", "\u212aim@example.net", "postmaster"} {
				w.expect(w.send(g, letter("Please pay."), address), denied)
			}
			// Most clients carry on after a refusal, with the recipients that were taken.
			c := w.connect(g)
			check(c.Mail(agent))
			check(c.Rcpt(ann))
			w.expect(failed(c.Rcpt("eve@example.net")), denied)
			_, err := c.Data()
			w.expect(failed(err), denied)
			w.untouched()
			w.expect(c.send(letter("Please pay."), ann, "Kim@example.net"), sent)
		},
		"by a field that names more recipients": func(w world) {
			fields := []string{`X-SMTPAPI: {"to":["eve@example.net"]}`, `x-msys-api : {"bcc":[{"email":"eve@example.net"}]}`, "X-MC-BccAddress: eve@example.net"}
			for _, mode := range []string{api.ModeUnrecorded, api.ModeLedger} {
				w.allow(api.EgressRule{Mode: mode, Recipients: []string{ann}})
				for _, field := range fields {
					w.mentions(w.expect(w.send(w.NewSession(), letter("Please pay.", field)), denied), "leave that field out")
				}
			}
			w.untouched()
			w.allow(api.EgressRule{})
			w.expect(w.send(w.NewSession(), letter("Please pay.", fields...)), sent)
		},
		"and says so with no rule": func(w world) {
			w.Allow(api.EgressRule{Host: mailHost})
			for _, port := range []int{25, 465, 587} {
				w.expect(w.sendOn(w.NewSession(), port, nil, letter("Please pay.")), denied)
			}
		},
		"under a wildcard": func(w world) {
			w.Allow(api.EgressRule{Host: "*.example.com", Protocol: api.ProtocolSMTP})
			g := w.NewSession()
			must(dns.Exchange(new(dns.Msg).SetQuestion(mailHost+".", dns.TypeA), g.DNS))
			w.expect(w.send(g, letter("Please pay.")), sent)
		},
		"and lets no HTTP use a rule for email": func(w world) {
			w.Allow(
				api.EgressRule{Host: mailHost, Protocol: api.ProtocolSMTP, Ports: []int{80}, Credential: &api.Credential{SecretID: w.credential().SecretID, Username: "postie", AllowPlaintext: true}},
				api.EgressRule{Host: "*.example.com"},
			)
			req := must(http.NewRequestWithContext(w.t.Context(), http.MethodGet, "http://www.example.com/", nil))
			req.Host = mailHost
			resp, err := w.NewSession().Client.Do(req)
			check(err)
			defer resp.Body.Close()
			w.equal("the refusal", resp.Header.Get("Cairn-Refusal"), string(api.RefusedDenied))
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
		},
		"when it changes during a message": func(w world) {
			c := w.connect(w.NewSession())
			check(c.begin(ann))
			w.allow(api.EgressRule{Recipients: []string{bob}})
			check(c.Text.PrintfLine("%s", header+"Hello\r\n."))
			w.expect(c.reply(), denied)
			w.untouched()
			w.expect(c.send(letter("Please pay."), bob), sent)
		},
		"and resets a connection that has lost its rule": func(w world) {
			c := w.connect(w.NewSession())
			w.Allow(api.EgressRule{Host: mailHost, Ports: []int{587}})
			w.mentions(w.expect(c.reply(), "reset"), "connection reset")
		},
		"and logs a guest that does not trust it": func(w world) {
			g := w.NewSession()
			if must(w.dial(g, 25)).StartTLS(&tls.Config{ServerName: mailHost}) == nil {
				w.t.Fatal("the gateway's certificate was trusted with no CA")
			}
			eventually(w.t, "it is logged", func() bool { return w.verdicts(g) == "0 tls_failed" })
		},
	})
}

func TestOtherRulesKeepThePortsOfEmail(t *testing.T) {
	ports := api.MailPorts()
	each(t, map[string]func(world){
		"a tunnel": func(w world) {
			w.Allow(api.EgressRule{Host: mailHost, Mode: api.ModeTunnel, Ports: ports})
			g := w.NewSession()
			g.TLS.RootCAs.AppendCertsFromPEM([]byte(w.Upstream.CACert))
			for _, port := range ports {
				w.expect(w.sendOn(g, port, nil, letter("Please pay.")), "250")
			}
			w.delivered(len(ports))
			w.equal("the log", w.verdicts(g), "0 tunnel, 0 tunnel, 0 tunnel")
		},
		"HTTP under a wildcard": func(w world) {
			w.Allow(api.EgressRule{Host: "*.example.com", Ports: ports, ConnectTo: mailHost + ":443"})
			g := w.NewSession()
			for _, port := range ports {
				resp, err := g.Client.Get(fmt.Sprint("https://", mailHost, ":", port))
				check(err)
				check(resp.Body.Close())
				w.equal("the status", resp.StatusCode, http.StatusOK)
			}
		},
	})
}

func TestUnderADrillNoMessageReachesAServer(t *testing.T) {
	drilled := func(rule api.EgressRule, first, again string, effects int64) func(world) {
		return func(w world) {
			w.allow(rule)
			must(w.Catalog.Policies.Update(w.t.Context(), w.Project, w.PolicyID, func(p *catalog.Policy) error {
				p.ForDrill = true
				return nil
			}))
			var counted atomic.Int64
			defer w.Host.Gateway.SetStandIn(w.PolicyID, func(_ context.Context, req gateway.StandInRequest) (func() *api.Response, func()) {
				return func() *api.Response {
					if req.Write && req.Mail {
						counted.Add(1)
					}
					return &api.Response{Status: http.StatusOK, Body: []byte("Stood in")}
				}, func() {}
			})()
			g := w.NewSession()
			before := g.Checkpoint()
			w.mentions(w.expect(w.send(g, letter("Please pay.")), first), "Stood in")
			w.expect(w.send(g.Restore(before), letter("Please pay.")), again)
			w.equal("effects", counted.Load(), effects)
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
		}
	}
	each(t, map[string]func(world){
		"recorded":   drilled(api.EgressRule{}, sent, replayed, 1),
		"unrecorded": drilled(api.EgressRule{Mode: api.ModeUnrecorded}, "250", "250", 2),
		"a read":     drilled(treatedAs(api.TreatAsRead), "250", "250", 2),
	})
}

// build attaches a template's build, all of whose connections go to mailHost.
func (w world) build() client {
	tcp := must(net.Listen("tcp", "127.0.0.1:0"))
	template := &catalog.Template{Meta: w.Catalog.Templates.NewMeta(w.Project, api.Naming{})}
	template.BuildPolicyID = w.PolicyID
	must(w.Host.Gateway.Attach(w.t.Context(), gateway.Attachment{
		Session: gateway.BuildSession(template), Build: true, TCP: tcp, DNS: must(net.ListenPacket("udp", "127.0.0.1:0")),
		Destination: func(net.Conn) (netip.AddrPort, error) { return netip.AddrPortFrom(guestdns.Address(mailHost), 25), nil },
	})).Open()
	conn := must(net.Dial("tcp", tcp.Addr().String()))
	w.t.Cleanup(func() { _ = conn.Close() })
	return client{must(smtp.NewClient(conn, mailHost)), conn}
}

func TestABuildSendsOnlyWhatNeedsNoLedger(t *testing.T) {
	each(t, map[string]func(world){
		"recorded": func(w world) {
			w.mentions(w.expect(w.build().send(letter("Built.")), denied), "build has no ledger")
			w.untouched()
		},
		"unrecorded": func(w world) {
			w.allow(api.EgressRule{Mode: api.ModeUnrecorded})
			w.expect(w.build().send(letter("Built.")), "250")
			w.delivered(1)
		},
	})
}
