// Package hosts tests hostd as a whole: its crashes, its backups, its etcd, and clusters.
package hosts
