package catalog

// traits is what a Query can ask of a record, besides what every kind has.
type traits struct {
	host, session, state, template, family string
	// offshoot is the checkpoint that an independent fork began from.
	offshoot                   string
	shared, storing, automatic bool
}

func (*Stored) traits() traits { return traits{} }

func (t *Template) traits() traits {
	return traits{host: t.HostID, state: string(t.State), shared: t.Shared}
}

func (s *Session) traits() traits {
	return traits{host: s.HostID, state: string(s.State), template: s.TemplateID, family: s.FamilyID, offshoot: s.offshootOf()}
}

func (c *Checkpoint) traits() traits {
	return traits{session: c.CapturedFrom, template: c.TemplateID, family: c.FamilyID, storing: c.Storing != nil, automatic: c.Automatic}
}

func (d *Drill) traits() traits { return traits{host: d.HostID} }
