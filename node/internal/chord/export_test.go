package chord

// FoundBetween starts a router of one position with the given neighbours, right or wrong.
func (r *Router) FoundBetween(predecessor, successor Entry) {
	r.setNear(0, behind, []Entry{predecessor})
	r.setNear(0, ahead, []Entry{successor})
	r.Found()
}
