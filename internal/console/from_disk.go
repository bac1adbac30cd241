package console

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

type diskOffer struct {
	Refusal, Target, Back string
	Fields                map[string]string
}

func (v *visit) fromDisk() bool { return v.field("from_disk") != "" }

// offerDisk returns err, unless it says that no host can restore a checkpoint. Then it offers to send the form's fields again.
func (v *visit) offerDisk(err error, fields ...string) error {
	if v.fromDisk() || !api.HasCode(err, api.CodeIncompatible) {
		return err
	}
	offer := diskOffer{Refusal: err.Error(), Target: v.Here(), Back: inside(v.field("back")).String(), Fields: map[string]string{}}
	for _, name := range fields {
		offer.Fields[name] = v.field(name)
	}
	return v.show(page{Name: "from-disk", Section: "lineage", Title: "No host can restore this checkpoint", Data: offer, status: api.ToProblem(err).Status})
}
