package proxy

// A Source is a ring, or a test's description of one.
type Source = source

// OpenOn is Open for any Source.
func (p *Server) OpenOn(ring Source) { p.opened <- ring }
