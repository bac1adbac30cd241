package email

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

// mechanisms are those in which a login does not depend on the server's challenge,
// so that it can be taken from the guest now, and given to upstream later.
const mechanisms = "PLAIN LOGIN XOAUTH2 OAUTHBEARER"

// login is what upstream is told to let a message in.
type login struct {
	identity, username, password string
	// A login with a token has its mechanism, and the guest's whole response as its password.
	mechanism string
}

// logIn accepts any login that is well formed. Upstream judges it when a message is sent.
func (s *session) logIn(argument string) {
	if s.hello == "" || s.envelope != nil {
		s.say(reply{503, "AUTH comes after EHLO, and before MAIL"})
		return
	}
	mechanism, initial, _ := strings.Cut(argument, " ")
	given, err := s.takeLogin(strings.ToUpper(mechanism), initial)
	if rule := s.ruleIn(s.gate.Grant()); errors.Is(err, errMechanism) && rule != nil && rule.Credential != nil {
		err = nil // the gateway has its own
	}
	switch {
	case errors.Is(err, errMechanism):
		s.say(reply{504, "Log in with one of " + mechanisms})
	case err != nil:
		s.say(reply{501, "The login was cancelled, or is not well formed"})
	default:
		s.login = given
		s.say(reply{235, "Accepted"})
	}
}

var (
	errMechanism = errors.New("no such mechanism")
	errLogin     = errors.New("not a login")
)

func (s *session) takeLogin(mechanism, initial string) (*login, error) {
	switch mechanism {
	case "PLAIN":
		response, err := s.ask("", initial)
		parts := strings.Split(response, "\x00")
		if err != nil || len(parts) != 3 {
			return nil, errLogin
		}
		return &login{identity: parts[0], username: parts[1], password: parts[2]}, nil
	case "LOGIN":
		username, err := s.ask("Username:", initial)
		if err != nil {
			return nil, err
		}
		password, err := s.ask("Password:", "")
		return &login{username: username, password: password}, err
	case "XOAUTH2", "OAUTHBEARER":
		response, err := s.ask("", initial)
		return &login{mechanism: mechanism, password: response}, err
	}
	return nil, errMechanism
}

// ask returns the guest's response to a challenge, which it may have given already.
func (s *session) ask(challenge, given string) (string, error) {
	if given == "" {
		s.say(reply{334, encode(challenge)})
		line, ok := s.readLine()
		if !ok {
			return "", errLogin
		}
		given = line
	}
	if given == "=" {
		return "", nil
	}
	response, err := base64.StdEncoding.DecodeString(given)
	return string(response), err
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func (l *login) plain() string { return l.identity + "\x00" + l.username + "\x00" + l.password }

// secrets returns each form in which upstream could echo the password. l may be nil.
func (l *login) secrets() redact.Secrets {
	if l == nil {
		return nil
	}
	_, token, _ := strings.Cut(l.password, "auth=Bearer ")
	token, _, _ = strings.Cut(token, "\x01")
	return redact.New(l.password, encode(l.password), encode(l.plain()), token)
}

// scriptFor returns the way to log in to a server, or nil if it offers none that fits.
func (l *login) scriptFor(offers func(mechanism string) bool) *script {
	switch {
	// A token is refused with a challenge, and the reason follows a set response to that.
	case l.mechanism == "XOAUTH2" && offers(l.mechanism):
		return &script{l.mechanism, []byte(l.password), []string{""}}
	case l.mechanism == "OAUTHBEARER" && offers(l.mechanism):
		return &script{l.mechanism, []byte(l.password), []string{"\x01"}}
	case l.mechanism == "" && offers("PLAIN"):
		return &script{"PLAIN", []byte(l.plain()), nil}
	case l.mechanism == "" && offers("LOGIN"):
		return &script{"LOGIN", nil, []string{l.username, l.password}}
	}
	return nil
}

// script is a sasl.Client that does not mind how a server words its challenges.
type script struct {
	mechanism string
	initial   []byte
	responses []string
}

func (s *script) Start() (mechanism string, initial []byte, _ error) {
	return s.mechanism, s.initial, nil
}

func (s *script) Next([]byte) ([]byte, error) {
	if len(s.responses) == 0 {
		return nil, errors.New("it asked for more than a login")
	}
	response := s.responses[0]
	s.responses = s.responses[1:]
	return []byte(response), nil
}
