package api

// MaxWarm is the most VMs that one template or checkpoint can keep waiting.
const MaxWarm = 64

func (v *Validator) warm(count int) { v.between("warm", count, 0, MaxWarm) }
