// Package suite tests storage as users meet it: through hostd, with real VMs.
package suite
