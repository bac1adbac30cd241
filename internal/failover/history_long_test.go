//go:build long

package failover_test

import "testing"

func TestLongAThousandKillsPausesAndPartitions(t *testing.T) { ordeals(t, 20, 50) }
