package node

import "sync"

// Freeze keeps the node from handling any event until thaw is called, as if its process had stopped.
func (n *Node) Freeze() (thaw func()) {
	n.engine.mu.Lock()
	return sync.OnceFunc(n.engine.mu.Unlock)
}
