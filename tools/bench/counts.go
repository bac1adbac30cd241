package main

import (
	"regexp"
	"strconv"

	"github.com/prometheus/procfs"

	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// counts are what has been done so far, by the name of a detail. Unlike times
// under emulation, most of them would be the same on real hardware.
type counts map[string]float64

// addProcess counts the threads that a process has now.
func (c counts) addProcess(who string, pid int) counts {
	process := must(procfs.NewProc(pid))
	stat := must(process.Stat())
	c[who+": page faults"] += float64(stat.MinFlt)
	c[who+": page faults that waited for a read"] += float64(stat.MajFlt)
	if io, err := process.IO(); err == nil { // a kernel may not count these
		c[who+": reads and writes"] += float64(io.SyscR + io.SyscW)
	}
	c[who+": processor time, ms"] += 1000 * stat.CPUTime()
	for _, thread := range must(procfs.AllThreads(pid)) {
		if status, err := thread.NewStatus(); err == nil { // it may have ended
			c[who+": context switches"] += float64(status.TotalCtxtSwitches())
		}
	}
	return c
}

func (c counts) since(before counts) counts {
	for name := range c {
		c[name] -= before[name]
	}
	return c
}

// note adds each count to r, as a share for each of so many forks.
func (c counts) note(r *report.Result, prefix string, forks int) {
	for name, count := range c {
		r.Note(prefix+name, count/float64(forks))
	}
}

func (l *lab) processCounts() counts {
	c := counts{}.addProcess("hostd", l.hostd.PID()).addProcess("the pager", l.pagerPID())
	for _, pid := range l.hostd.VMMs() {
		c.addProcess("the VMM", pid)
	}
	cpu := must(must(procfs.NewDefaultFS()).Stat()).CPUTotal
	c["the whole machine: processor time, ms"] = 1000 * (cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ)
	c["the whole machine: of that in the kernel, ms"] = 1000 * (cpu.System + cpu.IRQ + cpu.SoftIRQ)
	return c
}

var countedMetrics = map[string]*regexp.Regexp{
	"etcd: commits":             regexp.MustCompile(`(?m)^etcd_server_proposals_committed_total (.*)`),
	"etcd: ranges read":         regexp.MustCompile(`(?m)^etcd_mvcc_range_total (.*)`),
	"the pager: chunk requests": regexp.MustCompile(`(?m)^cairn_chunk_reads_total\S* (.*)`),
}

func (l *lab) metricCounts() counts {
	c, text := counts{}, l.hostd.Metrics(l.step)
	for name, line := range countedMetrics {
		for _, found := range line.FindAllStringSubmatch(text, -1) {
			c[name] += must(strconv.ParseFloat(found[1], 64))
		}
	}
	return c
}

// counted returns what f costs. Reading the metrics asks things of etcd too, which are taken off.
func (l *lab) counted(f func()) counts {
	first := l.metricCounts()
	metrics, processes := l.metricCounts(), l.processCounts()
	f()
	c := l.processCounts().since(processes)
	for name, count := range l.metricCounts().since(metrics) {
		c[name] = count - (metrics[name] - first[name])
	}
	return c
}
