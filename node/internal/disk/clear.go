package disk

import (
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// SetAside and Reset begin with a marker, an empty file. Until that is durable they have changed
// nothing, and from then on Open finishes them.

func isMarker(name string) bool { return name == resetMarker || strings.HasPrefix(name, asideMarker) }

// SetAside moves the identity and the log into a new subfolder, whose path it returns. It abandons
// a log that was started. The Dir is then as new.
func (d *Dir) SetAside() (where string, err error) {
	_ = d.stopLog(false)
	err = d.alone(func() error {
		names, err := d.folder.List()
		if err != nil {
			return err
		}
		n := 1
		for slices.Contains(names, asidePrefix+strconv.Itoa(n)) {
			n++
		}
		where = filepath.Join(d.path, asidePrefix+strconv.Itoa(n))
		return d.clear(asideMarker + strconv.Itoa(n))
	})
	return where, err
}

// Reset deletes the identity and the log. It abandons a log that was started. The Dir is then as new.
func (d *Dir) Reset() error {
	_ = d.stopLog(false)
	return d.alone(func() error { return d.clear(resetMarker) })
}

func (d *Dir) clear(marker string) error {
	file, err := d.folder.Create(marker)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	if err := d.folder.Sync("."); err != nil {
		return err
	}
	return d.resume(marker)
}

// resume does what a durable marker calls for.
func (d *Dir) resume(marker string) error {
	if n, ok := strings.CutPrefix(marker, asideMarker); ok {
		if err := d.moveInto(asidePrefix + n); err != nil {
			return err
		}
		// From here on a crash must not move the new manifest over the old.
		if err := d.folder.Rename(marker, resetMarker); err != nil {
			return err
		}
	}
	if err := d.eachDataFile(d.folder.Remove); err != nil {
		return err
	}
	if err := d.begin(); err != nil {
		return err
	}
	if err := d.folder.Remove(resetMarker); err != nil {
		return err
	}
	return d.folder.Sync(".")
}

func (d *Dir) moveInto(subfolder string) error {
	if err := d.folder.Mkdir(subfolder); err != nil {
		return err
	}
	if err := d.folder.Sync("."); err != nil {
		return err
	}
	err := d.eachDataFile(func(name string) error { return d.folder.Rename(name, path.Join(subfolder, name)) })
	if err != nil {
		return err
	}
	return d.folder.Sync(subfolder)
}

// eachDataFile applies change to the node's files and syncs the directory.
func (d *Dir) eachDataFile(change func(name string) error) error {
	names, err := d.folder.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		if isData(name) {
			if err := change(name); err != nil {
				return err
			}
		}
	}
	return d.folder.Sync(".")
}
