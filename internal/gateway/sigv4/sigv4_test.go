package sigv4

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// The key, the time and the signatures here are those of the examples in S3's API reference.
var (
	exampleKey  = aws.Credentials{AccessKeyID: "AKIAIOSFODNN7EXAMPLE", SecretAccessKey: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}
	exampleTime = time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC)
	guests      = strings.Repeat("1", hexBytes)
)

func signedFor(service, method, target, body string) *http.Request {
	req := httptest.NewRequest(method, target, strings.NewReader(body))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
	req.Header.Set("Authorization", algorithm+" Credential=any/19990101/us-east-1/"+service+"/aws4_request,SignedHeaders=host,Signature="+guests)
	return req
}

func exampleUpload(endOfField string, signatures ...string) string {
	return "10000;chunk-signature=" + signatures[0] + "\r\n" + strings.Repeat("a", 0x10000) + "\r\n" +
		"400;chunk-signature=" + signatures[1] + "\r\n" + strings.Repeat("a", 0x400) + "\r\n" +
		"0;chunk-signature=" + signatures[2] + "\r\n" +
		"x-amz-checksum-crc32c:sOO8/Q==" + endOfField + "x-amz-trailer-signature:" + signatures[3] + "\r\n\r\n"
}

func TestChunksAndTheirTrailerAreSignedAsInS3sExample(t *testing.T) {
	for _, endOfField := range []string{"\r\n", "\n\r\n"} {
		req := signedFor("s3", "PUT", "https://s3.amazonaws.com/examplebucket/chunkObject.txt", exampleUpload(endOfField, guests, guests, guests, guests))
		req.Body = io.NopCloser(iotest.HalfReader(req.Body))
		for name, value := range map[string]string{
			hashHeader: signedTrailer, "Content-Encoding": "aws-chunked", "X-Amz-Decoded-Content-Length": "66560",
			"X-Amz-Storage-Class": "REDUCED_REDUNDANCY", "X-Amz-Trailer": "x-amz-checksum-crc32c", "X-Amz-Security-Token": "the guest's",
		} {
			req.Header.Set(name, value)
		}
		if _, err := Sign(req, exampleKey, Scope{}, exampleTime); err != nil {
			t.Fatal(err)
		}
		if got := req.Header.Get("Authorization"); !strings.HasSuffix(got, "=106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e") {
			t.Errorf("got the header %s", got)
		}
		want := exampleUpload(endOfField,
			"b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2", "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
			"2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992", "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435")
		if got, err := io.ReadAll(req.Body); string(got) != want || err != nil {
			t.Errorf("got the body %q, %v", bytes.ReplaceAll(got, []byte("aaaa"), nil), err)
		}
	}
}

func TestBrokenChunksAreRefusedBeforeAnythingChanges(t *testing.T) {
	mark := chunkMark + guests + "\r\n"
	for body, want := range map[string]error{
		"plain text":                              errChunks,
		"2" + mark + "a":                          errChunks,
		"1" + mark + "abc0" + mark:                errChunks,
		"1" + mark + "a\r\n":                      errChunks,
		"-1" + mark:                               errChunks,
		"0" + chunkMark + "short\r\n":             errChunks,
		"0" + mark + trailerMark + "short":        errChunks,
		"0" + mark + strings.Repeat("x", 5000):    errChunks,
		strings.Repeat("0", 5000) + mark:          errChunks,
		fmt.Sprintf("%x", maxChunkBytes+1) + mark: errChunkSize,
	} {
		req := signedFor("s3", "PUT", "https://example.com/b/k", body)
		req.Header.Set(hashHeader, signedChunks)
		if _, err := Sign(req, exampleKey, Scope{}, exampleTime); !errors.Is(err, want) || !strings.HasSuffix(req.Header.Get("Authorization"), guests) {
			t.Errorf("%.100q: got %v, and the header %s", body, err, req.Header.Get("Authorization"))
		}
	}
}

func TestSTSIsAskedOnlyWhoTheCallerIs(t *testing.T) {
	const identity = "Action=GetCallerIdentity&Version=2011-06-15"
	for _, c := range []struct {
		target, body string
		want         error
	}{
		{"/", identity, nil},
		{"/?" + identity, "", nil},
		{"/", "Action=GetSessionToken", ErrIssuesKeys},
		{"/?Action=GetSessionToken", identity, ErrIssuesKeys},
		{"/?action=GetSessionToken", identity, ErrIssuesKeys},
		{"/", identity + strings.Repeat("&", 2000) + "Action=GetSessionToken", ErrIssuesKeys},
		{"/service/STS/operation/GetSessionToken", identity, ErrIssuesKeys},
	} {
		if _, err := Sign(signedFor("sts", "POST", "https://example.com"+c.target, c.body), exampleKey, Scope{}, exampleTime); !errors.Is(err, c.want) {
			t.Errorf("%s with %.60q: got %v", c.target, c.body, err)
		}
	}
}

func TestASignatureForSTSFitsOnlyTheBodyThatWasChecked(t *testing.T) {
	const identity = "Action=GetCallerIdentity"
	for _, declared := range []string{fmt.Sprintf("%x", sha256.Sum256([]byte("Action=GetSessionToken"))), unsignedPayload} {
		req := signedFor("sts", "POST", "https://example.com/", identity)
		req.Header.Set(hashHeader, declared)
		got, err := intent{Scope: Scope{Service: "sts"}}.payloadHash(req)
		if got != fmt.Sprintf("%x", sha256.Sum256([]byte(identity))) || err != nil {
			t.Errorf("%s: got %s, %v", declared, got, err)
		}
	}
}

func TestACustomersAPIGetsNoSignatureForAnotherService(t *testing.T) {
	for _, c := range []struct {
		host, service string
		signed        bool
	}{
		{"a1.execute-api.us-east-1.amazonaws.com", "execute-api", true},
		{"a1.execute-api.us-east-1.amazonaws.com", "iam", false},
		{"a1.Execute-API.us-gov-west-1.amazonaws.com.:443", "s3", false},
		{"a1.appsync-api.cn-north-1.amazonaws.com.cn", "appsync", true},
		{"a1.appsync-api.cn-north-1.amazonaws.com.cn", "sqs", false},
		{"my.execute-api.s3.us-east-1.amazonaws.com", "s3", true},
		{"my.execute-api.s3-us-west-2.amazonaws.com", "s3", true},
	} {
		signed, err := Sign(signedFor(c.service, "GET", "https://"+c.host+"/", ""), exampleKey, Scope{}, exampleTime)
		if (err == nil) != c.signed || (len(signed.Secrets) > 0) != c.signed {
			t.Errorf("%s for %s: got %v", c.host, c.service, err)
		}
	}
}

func TestAKeyIsTextOrExportedJSON(t *testing.T) {
	for _, c := range []struct{ id, secret, want string }{
		{"ID", "hunter2", "ID hunter2 "},
		{"ID", `{"Version":1,"AccessKeyId":"OWN","SecretAccessKey":"hunter2","SessionToken":"t","Expiration":"2013-05-25T00:00:00+00:00"}`, "OWN hunter2 t"},
		{"", "hunter2", "access_key_id"},
		{"ID", `{"SecretAccessKey":"hunter2"`, "is not JSON"},
		{"ID", `{"SecretAccessKey":"hunter2","Expiration":"2013-05-23T00:00:00Z"}`, "past its Expiration"},
		{"ID", `{"SecretAccessKey":"hunter2","Expiration":"2013-05-25 hunter2"}`, "an Expiration that is not a time"},
		{"ID", `{"SecretAccessKey":"hunter2","Expiration":1369440000}`, "an Expiration that is not a time"},
		{"ID", `{"SecretAccessKey":"hunter2","Expiration":null}`, "ID hunter2 "},
	} {
		key, err := ParseKey(c.id, c.secret, exampleTime)
		got := key.AccessKeyID + " " + key.SecretAccessKey + " " + key.SessionToken
		if err == nil && got != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %q, %v", c.secret, got, err)
		}
	}
}
