package main

import "github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"

func measureFreed(*lab, int) []report.Result { panic("not measured yet") }
