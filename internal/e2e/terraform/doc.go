// Package terraform tests the provider, with Terraform and a real hostd.
package terraform
