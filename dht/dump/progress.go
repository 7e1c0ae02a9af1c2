package dump

// Progress is how far a Dump or Restore has come.
type Progress struct {
	// Keys counts the lines that were written or restored, and Bytes their keys and values.
	Keys  int
	Bytes int64
	// Expired counts the lines that Restore skipped because their time had passed.
	Expired int
	// Share is the fraction of the ring that Dump has covered.
	Share float64
}

// Options are the settings of Dump and Restore. The zero value is ready to use.
type Options struct {
	// Progress is called after about every thousand keys or every MiB, one call at a time. The
	// work waits for it.
	Progress func(Progress)
}

// A meter counts, and reports now and then. Its user locks it.
type meter struct {
	Progress
	reported Progress
	report   func(Progress)
}

func (m *meter) addKey(bytes int) {
	m.Keys++
	m.Bytes += int64(bytes)
	m.reportIfDue()
}

func (m *meter) addExpired() {
	m.Expired++
	m.reportIfDue()
}

func (m *meter) reportIfDue() {
	lines := m.Keys + m.Expired - m.reported.Keys - m.reported.Expired
	if m.report != nil && (lines >= 1000 || m.Bytes-m.reported.Bytes >= 1<<20) {
		m.reported = m.Progress
		m.report(m.Progress)
	}
}
