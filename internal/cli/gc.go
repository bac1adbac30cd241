package cli

import "github.com/spf13/cobra"

func (a *app) gc() *cobra.Command { return &cobra.Command{Use: "gc", Hidden: true} }
