package gateway_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

const (
	queueURL     = "https://" + payHost + "/"
	queueMessage = `{"QueueUrl":"q","MessageBody":"hello"}`
	sessionToken = "session/token+0123456789=="
	temporaryKey = `{"AccessKeyId":"` + s3test.AccessKey + `","SecretAccessKey":"` + s3test.SecretKey + `","SessionToken":"` + sessionToken + `"}`
)

// withAWSKey allows rule, signed with the key that the tests' servers know.
func (w world) withAWSKey(rule api.EgressRule, c api.Credential) *guest {
	c.Type, c.AccessKeyID, c.SecretID = api.CredentialAWS, s3test.AccessKey, w.SetSecret("aws", s3test.SecretKey, time.Time{})
	rule.Credential = &c
	w.Allow(rule)
	return w.NewSession()
}

// staleSignature returns the headers of a guest whose clock stopped long ago.
func staleSignature(service string, more ...string) []string {
	return append([]string{
		"Authorization", "AWS4-HMAC-SHA256 Credential=dummy/20200101/eu-west-1/" + service + "/aws4_request, SignedHeaders=host, Signature=00",
		"X-Amz-Date", "20200101T000000Z", "X-Amz-Security-Token", "dummy",
	}, more...)
}

var sigV4Header = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + s3test.AccessKey + `/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

// checkSigV4 does as AWS's services other than S3 do, with none of the SDK's code. It returns the scope, or "".
func checkSigV4(r *http.Request) string {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	fields, stamp := sigV4Header.FindStringSubmatch(r.Header.Get("Authorization")), r.Header.Get("X-Amz-Date")
	at, err := time.Parse("20060102T150405Z", stamp)
	if fields == nil || err != nil || time.Since(at) > 15*time.Minute || r.Header.Get("X-Amz-Security-Token") == "dummy" {
		return ""
	}
	headers := ""
	for name := range strings.SplitSeq(fields[2], ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		headers += name + ":" + value + "\n"
	}
	uri := strings.ReplaceAll(url.QueryEscape(path.Clean(r.URL.EscapedPath())), "%2F", "/")
	query := strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")
	canonical := fmt.Sprintf("%s\n%s\n%s\n%s\n%s\n%x", r.Method, uri, query, headers, fields[2], sha256.Sum256(body))
	sum := []byte("AWS4" + s3test.SecretKey)
	for _, text := range append(strings.Split(fields[1], "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", stamp, fields[1], sha256.Sum256([]byte(canonical)))) {
		h := hmac.New(sha256.New, sum)
		h.Write([]byte(text))
		sum = h.Sum(nil)
	}
	if fmt.Sprintf("%x", sum) != fields[3] || !strings.Contains(headers, "host:") {
		return ""
	}
	return strings.Join(strings.Split(fields[1], "/")[1:3], "/")
}

// serveSigned has upstream pass to next only the requests that are signed for scope.
func (w world) serveSigned(scope string, next http.HandlerFunc) {
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		if checkSigV4(r) != scope {
			http.Error(out, "SignatureDoesNotMatch", http.StatusForbidden)
			return
		}
		next(out, r)
	})
}

func TestRequestsToAWSAreSignedAgain(t *testing.T) {
	send := func(g *guest) reply {
		return postTo(g, queueURL, queueMessage, staleSignature("sqs", "X-Amz-Target", "AmazonSQS.SendMessage")...)
	}
	each(t, map[string]func(world){
		"a write is sent once, and its replay needs no key": func(w world) {
			w.serveSigned("eu-west-1/sqs", w.Upstream.Act)
			g := w.withAWSKey(pay, api.Credential{})
			before := g.Checkpoint()
			w.expect(send(g), genuine)
			w.SetSecret("aws", s3test.SecretKey, time.Now().Add(-time.Hour))
			g = g.Restore(before)
			w.expect(send(g), replayed)
			w.expect(send(g), "503 credential_unavailable")
			w.effects(1)
		},
		"reads and unrecorded writes, whatever their paths": func(w world) {
			w.serveSigned("eu-west-1/lambda", w.Upstream.Act)
			g := w.withAWSKey(api.EgressRule{Host: payHost, Mode: api.ModeUnrecorded}, api.Credential{})
			w.expect(get(g, queueURL+"functions//arn%3Aaws%2Ff?b=x+y&a=%2B&c", staleSignature("lambda", "Accept-Encoding", "gzip")...), genuine)
			w.expect(postTo(g, queueURL, strings.Repeat("x", 100_000), staleSignature("lambda", "Connection", "X-Amz-Date")...), genuine)
			w.equal("body", len(w.Upstream.Effects()[0].Body), 100_000)
		},
		"a resend has the first body and a signature of its own": func(w world) {
			w.serveSigned("eu-west-1/sqs", func(out http.ResponseWriter, r *http.Request) {
				n := w.Upstream.Count(r)
				if n == 1 {
					out.WriteHeader(http.StatusBadGateway)
				}
			})
			g := w.withAWSKey(api.EgressRule{
				Host: payHost, UpstreamIdempotency: &api.UpstreamIdempotency{Header: "X-Amzn-Client-Token", Window: "1h"},
			}, api.Credential{})
			w.expect(send(g), inDoubt)
			w.expect(postTo(g, queueURL, " "+queueMessage, staleSignature("sqs", "X-Amz-Target", "AmazonSQS.SendMessage")...), replayed)
			w.equal("body", w.Upstream.Effects()[1].Body, queueMessage)
		},
		"an MCP stream is resumed under a signature of its own": func(w world) {
			w.serveSigned("us-east-2/bedrock-agentcore", w.answerOnResumption)
			g := w.withAWSKey(mcpRule, api.Credential{Region: "us-east-2", Service: "bedrock-agentcore"})
			w.equal("result", strings.Contains(w.expect(callTool(g, resumableMCP, `"arguments":{}`), genuine).body, `"result"`), true)
			w.equal("requests", w.resumptions(), "POST ;GET 1;")
		},
		"the guest's scope outranks the rule's": func(w world) {
			w.serveSigned("eu-west-1/sqs", w.Upstream.Act)
			w.expect(send(w.withAWSKey(pay, api.Credential{Region: "us-east-2", Service: "s3"})), genuine)
		},
		"what is unsigned, or presigned by AWS, is left alone": func(w world) {
			const theirs = "/o?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=ASIA0000000000000000%2F20200101%2Fr%2Fs3%2Faws4_request&X-Amz-Signature=00"
			g := w.withAWSKey(pay, api.Credential{})
			for i, uri := range []string{"/public", theirs} {
				w.expect(postTo(g, "https://"+payHost+uri, ""), genuine)
				sent := w.Upstream.Effects()[i]
				w.equal("request", sent.URI+sent.Header.Get("Authorization"), uri)
			}
		},
		"commands get placeholder keys, and the region": func(w world) {
			g := w.withAWSKey(pay, api.Credential{Region: "eu-west-1"})
			w.equal("env", fmt.Sprint(must(w.Host.Gateway.CommandEnv(w.t.Context(), g.Session))),
				"map[AWS_ACCESS_KEY_ID:cairn-placeholder AWS_DEFAULT_REGION:eu-west-1 AWS_REGION:eu-west-1 AWS_SECRET_ACCESS_KEY:cairn-placeholder]")
		},
	})
}

// answerOnResumption closes an MCP call's stream at once, and gives the result to the GET that follows.
func (w world) answerOnResumption(out http.ResponseWriter, r *http.Request) {
	w.Upstream.Count(r)
	out.Header().Set("Content-Type", "text/event-stream")
	event := "id: 1\nretry: 1\ndata:\n\n"
	if r.Method == http.MethodGet {
		event = `data: {"jsonrpc":"2.0","id":7,"result":{"content":[]}}` + "\n\n"
	}
	must(io.WriteString(out, event))
}

func TestAGuestGetsNothingThatAWSWouldAccept(t *testing.T) {
	each(t, map[string]func(world){
		"no signature for another host": func(w world) {
			w.serveSigned("eu-west-1/sqs", w.Upstream.Act)
			g := w.withAWSKey(api.EgressRule{Host: "*.example.com"}, api.Credential{})
			w.expect(postTo(g, queueURL, queueMessage, staleSignature("sqs", "Host", "other.example.com")...), "421 host_mismatch")
			w.expect(postTo(g, queueURL, queueMessage, staleSignature("sqs", "X-Forwarded-Host", "other.example.com")...), genuine)
			for host, want := range map[string]string{payHost: "eu-west-1/sqs", "other.example.com": ""} {
				stolen := must(http.NewRequest(http.MethodPost, "https://"+host+"/", strings.NewReader(queueMessage)))
				stolen.Header = w.Upstream.Effects()[0].Header
				w.equal("scope at "+host, checkSigV4(stolen), want)
			}
		},
		"no echo of a signature or a session token": func(w world) {
			w.withAWSKey(pay, api.Credential{})
			w.SetSecret("aws", temporaryKey, time.Time{})
			g := w.NewSession()
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				w.Upstream.Count(r)
				echo := r.RequestURI + " " + r.Header.Get("Authorization") + " " + r.Header.Get("X-Amz-Security-Token")
				out.Header().Set("Echo", echo)
				out.WriteHeader(http.StatusForbidden)
				must(fmt.Fprintf(out, "%s <Bytes>% x</Bytes>", echo, r.URL.RawQuery+r.Header.Get("X-Amz-Security-Token")))
			})
			const presigned = queueURL + "o?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=dummy%2F20200101%2Fr%2Fs3%2Faws4_request&X-Amz-Signature=00"
			for i, r := range []reply{get(g, queueURL, staleSignature("s3")...), postTo(g, queueURL, "x", staleSignature("sqs")...), get(g, presigned)} {
				sent, got := w.Upstream.Effects()[i], fmt.Sprint(r.header, r.body)
				signature := regexp.MustCompile(`Signature=(\w{64})`).FindStringSubmatch(sent.URI + " " + sent.Header.Get("Authorization"))[1]
				w.equal("token sent", strings.Contains(must(url.QueryUnescape(sent.URI))+sent.Header.Get("X-Amz-Security-Token"), sessionToken), true)
				w.equal("masked in "+got, strings.Contains(got, "Signature=****"), true)
				for _, text := range []string{signature, sessionToken, url.QueryEscape(sessionToken)} {
					w.equal(text+" in "+got, strings.Contains(got, text) || strings.Contains(got, fmt.Sprintf("% x", text)), false)
				}
			}
		},
		"no keys from STS": func(w world) {
			w.serveSigned("eu-west-1/sts", w.Upstream.Act)
			g := w.withAWSKey(pay, api.Credential{})
			w.expect(postTo(g, queueURL, "Action=GetSessionToken", staleSignature("sts")...), denied)
			w.expect(get(g, queueURL+"?Action=GetSessionToken", staleSignature("sts")...), denied)
			w.equal("dialled", len(w.Upstream.Dialed()), 0)
			w.expect(postTo(g, queueURL, "Action=GetCallerIdentity&Version=2011-06-15", staleSignature("sts")...), genuine)
		},
		"what cannot be signed is refused, with no action": func(w world) {
			g := w.withAWSKey(pay, api.Credential{})
			for hint, headers := range map[string][]string{
				"Version 4A":    {"Authorization", "AWS4-ECDSA-P256-SHA256 Credential=dummy/20200101/s3/aws4_request"},
				"s3v4":          {"Authorization", "AWS dummy:signature"},
				"a region and":  staleSignature("a/b"),
				"signed events": staleSignature("s3", "X-Amz-Content-Sha256", "STREAMING-AWS4-HMAC-SHA256-EVENTS"),
			} {
				for _, r := range []reply{postTo(g, queueURL, "x", headers...), get(g, queueURL, headers...)} {
					w.equal("hint in "+r.body, strings.Contains(w.expect(r, "400 bad_request").body, hint), true)
				}
			}
			w.expect(postTo(g, queueURL, "x", staleSignature("s3", "X-Amz-Content-Sha256", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD")...), "400 bad_request")
			w.expect(get(g, queueURL+"?a=1;b=2", staleSignature("s3")...), "400 bad_request")
			w.equal("actions and connections", len(w.Actions())+len(w.Upstream.Dialed()), 0)
		},
	})
}
