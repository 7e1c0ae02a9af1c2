package chordsim

import "time"

type event struct {
	at  time.Duration
	seq uint64 // events of one instant run in the order made
	run func()
}

func (e *event) before(f *event) bool { return e.at < f.at || e.at == f.at && e.seq < f.seq }

// queue is a binary heap. It does without container/heap, which allocates for every event.
type queue struct {
	heap []event
	seq  uint64
}

func (q *queue) push(at time.Duration, run func()) {
	q.seq++
	h := append(q.heap, event{at, q.seq, run})
	for i := len(h) - 1; i > 0 && h[i].before(&h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	q.heap = h
}

func (q *queue) pop() event {
	h, last := q.heap, len(q.heap)-1
	first := h[0]
	h[0], h[last] = h[last], event{}
	h = h[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&h[i]) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	q.heap = h
	return first
}
