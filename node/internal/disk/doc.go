// Package disk is what survives a restart: a node's identity, and a log of the entries that its
// cores save. Reads never come here; a restart replays the log.
//
// # Format
//
// Numbers are little-endian and checksums are CRC-32C.
//
//	ringlet.identity   "ringlet\n", format (4), body, checksum (4)
//	ringlet.manifest   the same, with the numbers of the first and last segments, the salt and
//	                   sealed length of the last, and how far the sweep has come
//	log-<number>       a segment: a header, groups, and then zeros or stale bytes
//	set-aside-<n>/     what SetAside moved
//
//	header   salt (8), the salt and length of the segment before (16), sweep (24), checksum (4)
//	group    salt + offset (8), length (8), checksum (4), entries
//	entry    kind (1), length (4), body
//
// A salt is random, so neither a value nor what a recycled file held before passes for a group.
// Segments outside the manifest's range are spares.
//
// # Invariants
//
//   - A group is written only when all before it are synced, and it is replayed whole or not at
//     all. The entries of one event are in one group.
//   - The manifest names only what is synced. From it, salts and lengths chain back to the first
//     segment, so everything up to the seal has to be there, intact and in its place.
//   - Past the seal, a bad group is a torn tail unless a later group has begun.
//   - Every segment begins with SaveState. (The first ever written has it at the end of its first
//     group.) A segment is given up only when a whole lap of SaveKeys, begun after its end, is
//     synced. So what is kept replays to the state that the whole history would.
//
// A group is sealed 50 ms after it is synced, busy or idle, and by Close and Replay. That is the
// window in which damage can pass for a torn tail: the node must crash within it, and the damage
// must also destroy the start of every later group. A directory that is put back whole from a
// backup cannot be told from the inside either.
//
// The disk is trusted to keep what it has synced, to write a 512-byte sector whole or not at all,
// and to rename atomically.
//
// # Size
//
// Under overwrites the directory, spares included, stays within 2.3 times LiveBytes plus three
// segments. A segment is a 32nd of LiveBytes at most, but at least 1 MiB, so the bound has a floor
// of 8 MiB. Groups of more than about 100 KiB can add a few times their own size, and a state of
// more than 64 KiB raises the floor in proportion.
package disk
