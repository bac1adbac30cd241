// Package builds tests template builds from real images, through a real hostd.
package builds
