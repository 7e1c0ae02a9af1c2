package store

import (
	"math/bits"
	"unsafe"
)

const (
	offsetBits = 16
	refBits    = 40
	pageSize   = 1 << offsetBits
	// maxShared is the largest cell that shares its page with others, and so may be moved.
	maxShared = 4 << 10
	// minPooled is the smallest page worth giving up when it is empty.
	minPooled = 4 << 10
)

// A ref is the address of a cell: a page's number, then an offset in the page.
type ref uint64

func (r ref) page() int   { return int(r >> offsetBits) }
func (r ref) offset() int { return int(r & (pageSize - 1)) }

// A heap hands out cells of memory. Cells of one size are packed into pages as a stack, so there
// is never anything to compact.
type heap struct {
	pages  []page
	vacant []ref   // unused places in pages
	stacks []stack // by sizeClass
	held   int64   // bytes in pages
	spare  *pagePool
}

type page struct {
	data     []byte
	cellSize int
}

// A stack is the cells of one size. Its pages double up to pageSize, to keep small tables small.
type stack struct {
	pages []ref
	inUse int // pages that have cells; all but the last of them are full
	top   int // bytes taken in that last one
}

// cellSize rounds n up to a size that cells come in: by 8 bytes up to 256, then by sixteen steps
// to each doubling. Large cells have only eight steps, so that spare ones fit more often.
func cellSize(n int) int {
	if n > maxShared {
		return roundUp(n, 1<<(bits.Len(uint(n-1))-4))
	}
	return roundUp(n, 1<<stepBits(n))
}

// sizeClass numbers the sizes of shared cells consecutively.
func sizeClass(size int) int {
	step := stepBits(size)
	return (step-3)*16 + size>>step
}

func stepBits(n int) int { return max(bits.Len(uint(n-1))-5, 3) }

func roundUp(n, powerOfTwo int) int { return (n + powerOfTwo - 1) &^ (powerOfTwo - 1) }

func (h *heap) cell(r ref) []byte {
	p := &h.pages[r.page()]
	return p.data[r.offset():][:p.cellSize]
}

// alloc returns a cell, not zeroed, of a size that came from cellSize.
func (h *heap) alloc(size int) ref {
	if size > maxShared {
		return h.addPage(h.spare.get(size), size)
	}
	class := sizeClass(size)
	if missing := class + 1 - len(h.stacks); missing > 0 {
		h.stacks = append(h.stacks, make([]stack, missing)...)
	}
	s := &h.stacks[class]
	if s.inUse == 0 || s.top+size > h.pageLen(s.pages[s.inUse-1]) {
		if s.inUse == len(s.pages) {
			n := 1 << min(bits.Len(uint(size-1))+s.inUse, offsetBits)
			s.pages = append(s.pages, h.addPage(h.spare.get(n), size))
		}
		s.inUse++
		s.top = 0
	}
	r := s.pages[s.inUse-1] + ref(s.top)
	s.top += size
	return r
}

// free gives up the cell at r. If that leaves a hole, it moves another cell there, and calls
// repoint with it while its old address is still good: whatever referred to it must now use r.
func (h *heap) free(r ref, repoint func(moved []byte)) {
	hole := h.cell(r)
	size := len(hole)
	if size > maxShared {
		h.dropPage(r)
		return
	}
	s := &h.stacks[sizeClass(size)]
	s.top -= size
	last := s.pages[s.inUse-1] + ref(s.top)
	if last != r {
		copy(hole, h.cell(last))
		repoint(hole)
	}
	if s.top > 0 {
		return
	}
	s.inUse--
	if h.pageLen(last) >= minPooled {
		h.dropPage(last)
		s.pages = s.pages[:s.inUse]
	}
	if s.inUse > 0 {
		s.top = h.pageLen(s.pages[s.inUse-1]) / size * size
	}
}

func (h *heap) pageLen(r ref) int { return len(h.pages[r.page()].data) }

// addPage takes data as a page for cells of the given size, and returns the address of the first.
func (h *heap) addPage(data []byte, size int) ref {
	var r ref
	if n := len(h.vacant); n > 0 {
		r, h.vacant = h.vacant[n-1], h.vacant[:n-1]
	} else {
		r = ref(len(h.pages)) << offsetBits
		if r>>refBits != 0 {
			panic("store: a table is limited to 16,777,216 pages")
		}
		h.pages = append(h.pages, page{})
	}
	h.pages[r.page()] = page{data, size}
	h.held += int64(len(data))
	return r
}

func (h *heap) dropPage(r ref) {
	p := &h.pages[r.page()]
	h.held -= int64(len(p.data))
	h.spare.put(p.data)
	*p = page{}
	h.vacant = append(h.vacant, r)
}

func (h *heap) bytes() int64 {
	const perPage = unsafe.Sizeof(page{}) + unsafe.Sizeof(ref(0)) // a stack or vacant lists each
	return h.held + int64(cap(h.pages))*int64(perPage) + int64(cap(h.stacks))*int64(unsafe.Sizeof(stack{}))
}
