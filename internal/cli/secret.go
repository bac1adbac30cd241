package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

func (a *app) secret() *cobra.Command {
	secrets := func() client.Collection[api.Secret, api.SecretCreate, api.SecretUpdate] { return a.client.Secrets }
	t := table[api.Secret]{
		headings: []string{"NAME", "ID", "REVISION", "EXPIRES", "CREATED"},
		row: func(s api.Secret) []string {
			return []string{s.Name, s.ID, number(s.Revision), when(s.ExpiresAt), when(s.CreatedAt)}
		},
	}
	return group("secret", "Set the credentials that the gateway adds to requests",
		listCommand(a, "secrets", secrets, t), showCommand(a, "secret", secrets), a.secretSet())
}

func (a *app) secretSet() *cobra.Command {
	var expires string
	cmd := &cobra.Command{
		Use:   "set NAME [--expires WHEN]",
		Short: "Create a secret, or rotate it in place",
		Long: `Create a secret, or rotate it in place. The value comes from standard input,
less any blank lines around it. No command or API call can read it back.`,
		Example: `  cairn secret set pay < key.txt
  cairn secret set pay --expires 30d`,
	}
	cmd.Flags().StringVar(&expires, "expires", "", "`WHEN` it stops being sent: an RFC 3339 time, a duration from now, or never")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		expiresAt, err := parseExpiry(expires)
		if err != nil {
			return err
		}
		value, err := a.readSecret(ctx)
		if err != nil {
			return fmt.Errorf("reading the value from standard input: %w", err)
		}
		update := api.SecretUpdate{Value: &value, ExpiresAt: ifSet(cmd, "expires", expiresAt)}
		if err := update.Validate(); err != nil {
			return err
		}
		secret, err := a.setSecret(ctx, args[0], update)
		if err != nil {
			return err
		}
		if !secret.ExpiresAt.IsZero() && secret.ExpiresAt.Before(time.Now()) {
			fmt.Fprintf(a.err, "cairn: the secret expired at %s, so it will not be sent: set it with --expires\n", when(secret.ExpiresAt))
		}
		return a.report(secret, "Secret %s (%s) is at revision %d.", secret.Name, secret.ID, secret.Revision)
	})
}

func parseExpiry(text string) (time.Time, error) {
	if text == "" || text == "never" {
		return time.Time{}, nil
	}
	if length, err := api.Duration(text).Parse(); err == nil {
		return time.Now().Add(length).UTC().Truncate(time.Second), nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at.UTC(), nil
	}
	return time.Time{}, fmt.Errorf(`--expires %q is not "never", a duration such as "30d", or a time such as "2030-01-31T12:00:00Z"`, text)
}

func (a *app) readSecret(ctx context.Context) (string, error) {
	const limit = 2 * api.MaxSecretBytes // with room for blank lines
	read := func() ([]byte, error) {
		return io.ReadAll(io.LimitReader(transform.NewReader(a.in, unicode.BOMOverride(transform.Nop)), limit))
	}
	if file, ok := a.in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		fd := int(file.Fd())
		state, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		fmt.Fprint(a.err, "Value: ")
		defer func() {
			_ = term.Restore(fd, state) // an interrupt would leave the echo off
			fmt.Fprintln(a.err)
		}()
		read = func() ([]byte, error) { return term.ReadPassword(fd) }
	}
	value, err := interruptibly(ctx, read)
	if len(value) == limit {
		return "", fmt.Errorf("it is longer than %d bytes", api.MaxSecretBytes)
	}
	return api.TrimSecret(string(value)), err
}

// interruptibly lets Ctrl-C end a read of standard input, which has no context.
func interruptibly(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
