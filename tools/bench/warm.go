package main

import "github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"

func measureWarm(*lab, int) []report.Result { panic("not measured yet") }
