package disk

// SmallSegments lets a test reach rotation and cleaning with little data. It must precede Start.
func SmallSegments(d *Dir) { d.minSegment = 16 << 10 }
